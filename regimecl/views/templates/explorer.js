// "Each asset": the section holds every asset's rows and one pair's charts, and shows the pair that is chosen.
if (window.explorer) {
  const boxes = [...document.querySelectorAll("select")];
  const section = boxes[0].closest("section");
  const [light, pit] = ["traffic-light", "pit"].map((name) => section.querySelector(`[data-figure=${name}]`));
  const list = [...section.querySelectorAll("figure")].at(-1);
  const iso = (day) => new Date(day * 864e5).toISOString().slice(0, 10);
  const stem = (figure) => figure.querySelector("h3").textContent.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
  list.id = "breaches";

  function showLight({ breaches, span, colour }) {
    const { data: [line], layout } = light.figure;
    const days = [...new Set([...span, ...breaches.flatMap((row) => row.slice(0, 2))])].filter((day) => day <= span[1]);
    line.x = days.sort((one, other) => one - other).map(iso);
    line.y = days.map((day) => breaches.filter(([enters, leaves]) => enters <= day && day < leaves).length);
    line.line.color = colour;
    layout.yaxis.range[1] = Math.max(12, ...line.y) + 1;
  }

  function showPit({ counts, colour }) {
    const { data: [bars], layout: { shapes: [flat] } } = pit.figure;
    Object.assign(bars, { y: counts, marker: { color: colour } });
    flat.y0 = flat.y1 = counts.reduce((sum, count) => sum + count, 0) / counts.length;
  }

  function showBreaches({ breaches, level, names }) {
    const shown = (points) => (level ? points / 1e4 : `${(points / 100).toFixed(2)}%`);
    const row = ([day, , move, limit]) => `<tr><td>${iso(day)}<td class=n>${shown(move)}<td class=n>${shown(limit)}`;
    const cells = names.map((name) => `"${name.replaceAll('"', '""')}"`);
    const line = ([day, , move, limit]) => `${iso(day)},${move / 1e4},${limit / 1e4},${cells},1\n`;
    const csv = "Breached on,Return,99% VaR,Asset,Model,Horizon\n" + breaches.map(line).join("");
    list.querySelector("tbody").innerHTML = breaches.map(row).join("");
    Object.assign(list.querySelector("button").dataset, { name: stem(list), csv });
  }

  function show() {
    const [asset, model] = boxes.map((box) => box.value);
    const pair = explorer[boxes[0].selectedIndex][boxes[1].selectedIndex];
    section.querySelector(".rcl-answer").textContent = pair.answer;
    for (const figure of section.querySelectorAll("figure")) {
      const ofPair = figure === list || figure.querySelector("[data-figure]");
      figure.querySelector(".rcl-subject").textContent = `: ${ofPair ? `${asset}, ${model}, 1 day` : asset}`;
    }
    for (const row of section.querySelectorAll("tbody tr")) row.hidden = row.cells[0].textContent !== asset;
    for (const [place, update, given] of [[light, showLight, pair.gives.var_99], [pit, showPit, pair.gives.pit]]) {
      if (!place) continue;
      place.closest("figure").style.visibility = given ? "" : "hidden";  // or it would read as never breached
      place.figure.config.toImageButtonOptions.filename = stem(place.closest("figure"));
      update(pair);
      draw(place);
    }
    list.hidden = !pair.gives.var_99;
    showBreaches(pair);
  }

  // The choice is kept in the history, as a browser that restores the boxes by itself tells no script.
  boxes.forEach((box, place) => {
    if ([...box.options].some(({ value }) => value === history.state?.[place])) box.value = history.state[place];
    box.onchange = () => {
      history.replaceState(boxes.map(({ value }) => value), "");
      show();
    };
  });
  show();
}
