// What is printed: the chart, drawn anew on pages of A4 with every lane named, and a work list per node.

const PAPER = { width: 1020, height: 620, thinnest: 17 };

// Where pages begin and end, in pixels below the axis. No lane or strip is cut.
function pageCuts({ lane, lanesHeight, fullHeight }) {
  const cuts = [0], end = fullHeight - AXIS;
  while (cuts.at(-1) < end) {
    const reach = Math.min(cuts.at(-1) + PAPER.height - AXIS, end);
    cuts.push(reach <= lanesHeight ? reach - (reach % lane) : reach - ((reach - lanesHeight) % STRIP));
  }
  return cuts;
}

function chartPages(screen, shown, caption) {
  const chart = new Gantt(make("canvas"));
  chart.show(screen.view, PAPER.thinnest, PAPER.height);
  Object.assign(chart, { from: screen.from, to: screen.to, matches: screen.matches });
  const cuts = pageCuts(chart), count = cuts.length - 1;
  const sharpness = clamp(Math.sqrt(100 / count), 1, 3); // Hundreds of pages must still fit in memory.
  return cuts.slice(1).flatMap((end, page) => {
    const lanes = chart.byLane.slice(cuts[page] / chart.lane, Math.ceil(end / chart.lane));
    if (chart.matches && end <= chart.lanesHeight && !lanes.some((jobs) => jobs.some((job) => chart.matches[job]))) return [];
    const canvas = make("canvas"), sheet = make("article", "", "sheet");
    Object.assign(chart, { canvas, pen: canvas.getContext("2d"), top: cuts[page], height: AXIS + end - cuts[page] });
    chart.draw(shown, PAPER.width, sharpness);
    const key = make("p", "", "tools muted");
    for (const entry of element("key").querySelectorAll(":scope > :not([hidden])")) {
      if (entry.querySelector("input")?.checked !== false) key.appendChild(make("span")).append(...[...entry.lastChild.childNodes].map((part) => part.cloneNode()));
    }
    const title = `${data.title}: schedule${count > 1 ? `, part ${page + 1} of ${count}` : ""}`;
    sheet.append(make("h2", title), make("p", caption, "muted"), canvas, key);
    return [sheet];
  });
}

// The title stands in the table's head, which the browser repeats on every page of a long list.
function workLists(view, jobs, caption) {
  const { node, start, finish } = view.jobs, byNode = nodes.map(() => []);
  for (const job of jobs) byNode[node[job]].push(job);
  const columns = [...jobColumns(view, true), textColumn("Done", () => "")];
  return byNode.flatMap((own, place) => {
    if (!own.length) return [];
    const table = make("table", "", "sheet work-list"), head = table.createTHead(), body = table.createTBody();
    const title = head.insertRow().appendChild(Object.assign(make("th"), { colSpan: columns.length }));
    const facts = `${data.title}: ${counted(own.length, "job")}, load ${percent(view.load.share[place])}. ${caption}`;
    title.append(make("h2", `Work list: ${nodes[place]}`), make("p", facts));
    head.insertRow().append(...columns.map(({ title, className }) => make("th", title, className)));
    for (const job of own.sort((a, b) => start[a] - start[b] || finish[a] - finish[b] || a - b)) body.append(cells(columns, job));
    return [table];
  });
}
