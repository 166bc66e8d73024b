// Plotly takes a swipe for a zoom. Kept from it, a swipe scrolls the page, and a tap still shows the values.
if (!window.rclScrollsByTouch) {
  window.rclScrollsByTouch = true;
  const keepFromPlotly = (event) => event.target.closest(".js-plotly-plot") && event.stopPropagation();
  document.addEventListener("touchstart", keepFromPlotly, { capture: true, passive: true });
}
