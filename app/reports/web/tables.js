// Tables that sort by any column. On the screen a long one has pages; on paper it has every row.

const PAGE = 500;
const collator = new Intl.Collator("en", { numeric: true });

// A row is a number, and a column turns that into a value to sort by, and the value into text.
const textColumn = (title, value) => ({ title, value, text: (value) => value, className: "" });
const numberColumn = (title, value, text = (value) => number(value)) => ({ title, value, text, className: "n" });
const withUnit = (title) => (clock.unit ? `${title} (${clock.unit})` : title);
const lengthColumn = (title, value, size = value) =>
  numberColumn(withUnit(title), value, (time, row) => number(time, size(row)));
const momentColumn = (title, value, text = date) => (clock.start === null ? lengthColumn(title, value) : numberColumn(title, value, text));

function cells(columns, row) {
  const line = make("tr");
  for (const { value, text, className } of columns) {
    const given = value(row);
    const content = given === null ? "" : text(given, row);
    line.append(make("td", content, className || (content.length > 24 ? "long" : "")));
  }
  return line;
}

class Table {
  // `choose` is called with the row that the user clicks.
  constructor(id, choose) {
    Object.assign(this, { table: element(id), pager: element(`${id}-page`), choose, sortedBy: null, direction: 1 });
    this.pager.addEventListener("change", () => this.render());
  }

  fill(columns, rows) {
    Object.assign(this, { columns: columns.filter(Boolean), given: rows });
    const header = this.table.tHead.rows[0];
    header.replaceChildren(...this.columns.map(({ title, className }) => {
      const cell = make("th", "", className);
      cell.append(make("button", title));
      cell.addEventListener("click", () => {
        this.direction = this.sortedBy === title ? -this.direction : 1;
        this.sortedBy = title;
        this.sort();
      });
      return cell;
    }));
    this.sort();
  }

  sort() {
    const place = this.columns.findIndex(({ title }) => title === this.sortedBy);
    const order = this.direction > 0 ? "ascending" : "descending";
    [...this.table.tHead.rows[0].cells].forEach((cell, i) => cell.setAttribute("aria-sort", i === place ? order : "none"));
    this.rows = this.given;
    if (place >= 0) {
      const { value, className } = this.columns[place];
      const compare = className ? (a, b) => (a === null) - (b === null) || a - b : collator.compare;
      const keyed = this.given.map((row) => [value(row), row]);
      this.rows = keyed.sort((a, b) => this.direction * compare(a[0], b[0])).map(([, row]) => row);
    }
    const count = this.rows.length;
    this.pager.replaceChildren(...Array.from({ length: Math.ceil(count / PAGE) }, (_, page) =>
      make("option", `Rows ${number(page * PAGE + 1)} to ${number(Math.min(count, (page + 1) * PAGE))}`)));
    this.pager.hidden = count <= PAGE;
    this.render();
  }

  render(all = false) {
    const first = Math.max(this.pager.selectedIndex, 0) * PAGE, body = make("tbody");
    for (const row of all ? this.rows : this.rows.slice(first, first + PAGE)) {
      body.appendChild(cells(this.columns, row)).addEventListener("click", () => this.choose(row));
    }
    this.table.tBodies[0].replaceWith(body);
    this.table.parentElement.scrollTop = 0;
  }
}

const orderName = ({ jobs, orders }, job) => orders.name[jobs.order?.[job]] ?? "";

// A work list also says when to set up, and for what. To make room, its dates leave the year to its title.
function jobColumns(view, workList = false) {
  const { name, node, start, finish, order, work, setup, setupStart, cores, needs, family } = view.jobs;
  const withYear = !workList || (view.end - view.origin) * clock.seconds > 300 * 86400;
  const when = (time) => (withYear ? date(time) : `${dateParts(time).day} ${dateParts(time).hour}`);
  return [
    textColumn("Job", (job) => name[job]),
    data.hasNodes && !workList && textColumn("Node", (job) => nodes[node[job]]),
    order && textColumn("Order", (job) => orderName(view, job)),
    family && workList && textColumn("Family", (job) => family[job] ?? ""),
    setup && workList && momentColumn("Set-up from", (job) => (setup[job] ? setupStart[job] : null), when),
    setup && lengthColumn("Set-up", (job) => setup[job] || null),
    momentColumn("Start", (job) => start[job], when),
    momentColumn("Finish", (job) => finish[job], when),
    lengthColumn(work ? "Work" : "Length", (job) => (work ? work[job] : finish[job] - start[job]), (job) => finish[job]),
    cores && numberColumn("Cores", (job) => cores[job]),
    needs && textColumn("Needs", (job) => needs[job]),
  ].filter(Boolean);
}

function pathColumns(view) {
  const { path, jobs } = view, step = new Map(path.map((job, place) => [job, place]));
  const cause = (job) => {
    const before = path[step.get(job) - 1];
    if (before === undefined) return "";
    return data.hasNodes && jobs.node[before] === jobs.node[job] ? `${jobs.name[before]}, on the same node` : jobs.name[before];
  };
  const columns = jobColumns(view).filter(({ title }) => !/^(Cores|Needs|Set-up)/.test(title));
  return [numberColumn("Step", (job) => step.get(job) + 1), ...columns, textColumn("Waits for", cause)];
}

function orderColumns({ orders, jobs }) {
  const { name, last, due, weight, tardiness } = orders, dated = due.some((time) => time !== null);
  const finish = (order) => jobs.finish[last[order]] ?? null;
  return [
    textColumn("Order", (order) => name[order]),
    momentColumn("Finish", finish),
    dated && momentColumn("Due", (order) => due[order]),
    dated && { ...lengthColumn("Late by", (order) => tardiness[order] || null, finish), className: "n late" },
    weight.some((value) => value !== 1) && numberColumn("Weight", (order) => weight[order]),
  ];
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function loadColumns({ load, jobs, end }) {
  const rounded = (time) => Number(time.toPrecision(12));
  return [
    textColumn("Node", (node) => nodes[node]),
    data.cores && numberColumn("Cores", (node) => data.cores[node]),
    numberColumn("Jobs", (node) => load.jobs[node]),
    lengthColumn(data.cores ? "Work × cores" : "Work", (node) => rounded(load.work[node]), () => end),
    jobs.setup && lengthColumn("Set-ups", (node) => rounded(load.setups[node])),
    lengthColumn("Available", (node) => rounded(load.available[node]), () => end),
    numberColumn("Load", (node) => load.share[node], percent),
  ];
}
