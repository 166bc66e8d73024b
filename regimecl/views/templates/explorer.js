(() => {
  "use strict";
  const { places, pairs, rows, spans, colours, charts, gives, levels } = contents.explorer;
  const [asset, model, list] = ["asset", "model", "breaches"].map((id) => document.getElementById(id));
  const section = asset.closest("section");
  const drawn = section.querySelectorAll("[data-figure]");
  const [light, pit] = ["light", "pit"].map((name) => drawn[charts.indexOf(name)]);
  const iso = (day) => new Date(day * 864e5).toISOString().slice(0, 10);
  const shown = (points) => (levels[asset.selectedIndex] ? String(points / 1e4) : (points / 100).toFixed(2) + "%");

  const fileStem = (figure) => figure.querySelector("h3").textContent.toLowerCase().replace(/[^\p{L}\p{N}_]+/gu, "-");

  function showSubject() {
    for (const figure of section.querySelectorAll("figure")) {
      const place = figure.querySelector("[data-figure]");
      const subject = place || figure === list ? `${asset.value}, ${model.value}, 1 day` : asset.value;
      figure.querySelector(".rcl-subject").textContent = `: ${subject}`;
      if (place) contents.figures[place.dataset.figure].config.toImageButtonOptions.filename = fileStem(figure);
    }
  }

  // The choice is kept here, as a browser that restores the boxes by itself tells no script.
  function remembered(choice) {
    try {
      if (choice) sessionStorage.setItem(location.pathname, JSON.stringify(choice));
      return JSON.parse(sessionStorage.getItem(location.pathname)) ?? [];
    } catch {
      return [];  // storage is turned off
    }
  }

  function unpacked(numbers) {
    const breaches = [];
    for (let at = 0, day = 0; at < numbers.length; at += 4) {
      const [gap, stay, loss, limit] = numbers.slice(at, at + 4);
      breaches.push({ day: (day += gap), stay, loss, limit });
    }
    return breaches;
  }

  function showLight(breaches, span, colour) {
    const { data: [line], layout } = contents.figures[light.dataset.figure];
    const changes = breaches.flatMap(({ day, stay }) => (stay ? [day, day + stay] : [day]));
    const days = [...new Set([...(span ?? []), ...changes])].sort((one, other) => one - other);
    line.x = days.map(iso);
    line.y = days.map((now) => breaches.filter(({ day, stay }) => day <= now && (!stay || now < day + stay)).length);
    line.line.color = colour;
    layout.yaxis.range[1] = Math.max(12, ...line.y) + 1;
    draw(light);
  }

  function showPit(counts, colour) {
    const [bars, flat] = contents.figures[pit.dataset.figure].data;
    bars.y = counts;
    bars.marker.color = colour;
    flat.y = Array(2).fill(counts.reduce((sum, count) => sum + count, 0) / counts.length);
    draw(pit);
  }

  function showBreaches(breaches) {
    const latest = [...breaches].sort((one, other) => other.day - one.day);
    const row = ({ day, loss, limit }) => `<tr><td>${iso(day)}<td class=n>${shown(-loss)}<td class=n>${shown(limit)}`;
    const names = [asset, model].map((box) => box.selectedOptions[0].dataset.cell).join();
    const line = ({ day, loss, limit }) => `${iso(day)},${-loss / 1e4},${limit / 1e4},${names},1\n`;
    const header = "Breached on,Return,99% VaR,Asset,Model,Horizon\n";
    list.querySelector("tbody").innerHTML = latest.map(row).join("");
    list.querySelector("button").onclick = () => download(`${fileStem(list)}.csv`, header + latest.map(line).join(""));
  }

  function show() {
    const ofAsset = [...places.keys()].filter((number) => places[number][0] === asset.selectedIndex);
    const pair = pairs[ofAsset.find((number) => places[number][1] === model.selectedIndex)];
    const [breaches, colour] = [unpacked(pair.breaches), colours[model.selectedIndex]];
    section.querySelector(".rcl-answer").textContent = pair.answer;
    showSubject();
    const given = gives[model.selectedIndex];
    if (light) showLight(breaches, spans[asset.selectedIndex], colour);
    if (pit) showPit(pair.pit, colour);
    // An empty chart would read as a model that never breaches.
    charts.forEach((name, place) => (drawn[place].closest("figure").style.visibility = given[name] ? "" : "hidden"));
    list.hidden = !given.light;
    showBreaches([...breaches, ...unpacked(pair.rises ?? [])]);
    rows.forEach((escaped, table) => {
      section.querySelectorAll("tbody")[table].innerHTML = ofAsset.map((number) => "<tr>" + escaped[number]).join("");
    });
  }

  asset.onchange = model.onchange = () => {
    remembered([asset.value, model.value]);
    show();
  };
  remembered().forEach((name, place) => {
    const box = [asset, model][place];
    if ([...box.options].some(({ value }) => value === name)) box.value = name;
  });
  show();
})();
