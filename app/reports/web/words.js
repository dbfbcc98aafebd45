// Numbers, times and dates as the page shows them, and the helpers that its scripts share.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { nodes, views, clock } = data;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Names enter the page as text only.
function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The first place in 0..length at which `reached` holds, given that it holds from there on.
function firstPlace(length, reached) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const formatter = new Intl.NumberFormat("en", { maximumSignificantDigits: 17 });
// In full, short of the float residue in the last place of `size`: a difference has that of its terms.
function number(value, size = value) {
  for (let digits = 1; digits <= 15; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.abs(rounded - value) <= Math.abs(size) * Number.EPSILON) return formatter.format(rounded);
  }
  return formatter.format(value);
}
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const amount = (time, size) => `${number(time, size)} ${time === 1 ? clock.unit.replace(/s$/, "") : clock.unit}`.trim();

// Dates are those of a wall clock without time zones, which UTC stands in for.
function dateParts(time) {
  const [weekday, day, month, year, hour = ""] = new Date(1000 * Math.round(clock.start + time * clock.seconds)).toUTCString().split(/,? /);
  return { day: `${weekday} ${Number(day)} ${month}`, year, hour: hour.replace(/:00$/, "") };
}
function date(time) {
  const { day, year, hour } = dateParts(time);
  return `${day} ${year} ${hour}`;
}
const moment = (time) => (clock.start === null ? number(time) : date(time));

// Round times between `from` and `to`, at least `rough` apart, each with its label.
function ticks(from, to, rough) {
  const seconds = rough * clock.seconds;
  const decimal = (least) => [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
  let step = decimal(rough), zero = 0, label = (time) => number(time + 0);
  if (clock.start !== null && seconds > 0.5) {
    const length = clock.steps.find((step) => step >= seconds) ?? 604800 * decimal(seconds / 604800);
    step = length / clock.seconds;
    zero = (4 * 86400 - clock.start) / clock.seconds; // 5 January 1970 was a Monday.
    label = (time, first) => {
      const { day, year, hour } = dateParts(time);
      if (length >= 86400) return length > 604800 ? `${day.slice(4)} ${year}` : day;
      return hour === "00:00" ? day : first ? `${day.slice(0, 3)} ${hour}` : hour;
    };
  }
  const found = [];
  for (let tick = Math.ceil((from - zero) / step - 1e-9); zero + tick * step <= to + step * 1e-9 && found.length < 50; tick++) {
    found.push([zero + tick * step, label(zero + tick * step, !found.length)]);
  }
  return found;
}
