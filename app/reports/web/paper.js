// What is printed: the chart, drawn anew on pages of A4 with every lane named, and the work lists.

const PAPER_WIDTH = 1020;
const ON_PAPER = { thinnestLane: 17, tallestChart: 620 };
const LINES_PER_PAGE = 23;

// The part of the chart on each page, in pixels below the axis. No lane or strip is cut.
function pageRanges({ laneHeight, lanesHeight, fullHeight }) {
  const end = fullHeight - AXIS_HEIGHT;
  const ranges = [];
  let top = 0;
  while (top < end) {
    const reach = Math.min(top + ON_PAPER.tallestChart - AXIS_HEIGHT, end);
    const overhang = reach <= lanesHeight ? reach % laneHeight : (reach - lanesHeight) % STRIP_HEIGHT;
    const bottom = reach - overhang;
    ranges.push({ top, bottom });
    top = bottom;
  }
  return ranges;
}

// The pages show the same time and the same filter as the chart on the screen.
function chartPages(onScreen, options, caption) {
  const chart = new Gantt(make("canvas"));
  chart.show(onScreen.view, ON_PAPER);
  chart.from = onScreen.from;
  chart.to = onScreen.to;
  chart.matches = onScreen.matches;

  const ranges = pageRanges(chart);
  const pixelRatio = clamp(Math.sqrt(100 / ranges.length), 1, 3); // Hundreds of pages must fit in memory.
  const pages = [];
  ranges.forEach(({ top, bottom }, page) => {
    if (!hasSomethingToShow(chart, top, bottom)) return;
    const canvas = make("canvas");
    canvas.getContext("2d", { willReadFrequently: true }); // WebKit prints a canvas on the GPU as a black box.
    chart.drawOn(canvas);
    chart.scrollTop = top;
    chart.height = AXIS_HEIGHT + bottom - top;
    chart.draw(options, PAPER_WIDTH, pixelRatio);

    const part = ranges.length > 1 ? `, part ${page + 1} of ${ranges.length}` : "";
    const sheet = make("article", "", "sheet");
    sheet.append(make("h2", `${data.title}: schedule${part}`), make("p", caption, "muted"));
    sheet.append(chart.canvas, printedKey());
    pages.push(sheet);
  });
  return pages;
}

// Under a filter, a page needs a job that matches.
function hasSomethingToShow(chart, top, bottom) {
  if (!chart.matches) return true;
  const lanes = chart.jobsByLane.slice(top / chart.laneHeight, Math.ceil(bottom / chart.laneHeight));
  return lanes.some((jobs) => jobs.some((job) => chart.matches[job]));
}

// A copy of the chart's key, without its tick boxes and without what is switched off.
function printedKey() {
  const key = make("p", "", "tools muted");
  for (const entry of element("key").children) {
    const switchedOff = entry.querySelector("input")?.checked === false;
    if (!entry.hidden && !switchedOff) key.append(entry.lastChild.cloneNode(true));
  }
  return key;
}

// The pages of the work lists of one kind, with the rows of these jobs. `only` names one of the lists.
function listsOfKind(view, kind, jobs, note, only = null) {
  const allKinds = data.lists[views.indexOf(view)];
  const table = allKinds[kind];
  const wanted = new Set(jobs);
  const columns = [...describedColumns(columnsByRow(view, allKinds, table), view), textColumn("Done", () => "")];
  return table.lists.flatMap(({ name, first, end }) => {
    const rows = Array.from({ length: end - first }, (_, row) => first + row);
    const own = only === null || name === only ? rows.filter((row) => wanted.has(table.jobs[row])) : [];
    const count = counted(new Set(own.map((row) => table.jobs[row])).size, data.terms.job);
    return listPages(name, `${allKinds.caption}. ${count}.${note}`, columns, own);
  });
}

// The page holds a column that goes by job only once, however many kinds of list show it.
function columnsByRow({ jobs }, allKinds, table) {
  const byJob = {
    [data.terms.job]: jobs.name,
    [data.terms.node]: jobs.node.map((node) => nodes[node]),
    start: jobs.start,
    finish: jobs.finish,
    ...allKinds.byJob,
  };
  return table.columns.map(({ title, kind, values }) => ({
    title,
    kind,
    values: values ?? table.jobs.map((job) => byJob[title][job]),
  }));
}

// A table for each page, with its own title: WebKit does not repeat the head of a table that goes on.
function listPages(name, facts, columns, rows) {
  const pages = [];
  let linesLeft = 0;
  for (const row of rows) {
    const line = tableRow(columns, row);
    const height = line.querySelector(".long") ? 2 : 1; // Long text may wrap.
    if (height > linesLeft) {
      pages.push([]);
      linesLeft = LINES_PER_PAGE;
    }
    pages.at(-1).push(line);
    linesLeft -= height;
  }
  return pages.map((lines, page) => {
    const part = `, page ${page + 1} of ${pages.length}`;
    const title = make("th");
    title.colSpan = columns.length;
    title.append(make("h2", `Work list: ${name}${part}`), make("p", facts));

    const table = make("table", "", "sheet work-list");
    const head = table.createTHead();
    head.insertRow().append(title);
    head.insertRow().append(...columns.map((column) => make("th", column.title, column.className)));
    table.createTBody().append(...lines);
    return table;
  });
}
