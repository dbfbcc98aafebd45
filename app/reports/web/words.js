// Numbers, times and dates as the page shows them.

const DAY = 86400;
const WEEK = 7 * DAY;
const formatter = new Intl.NumberFormat("en", { maximumSignificantDigits: 17 });

// The number with all its digits, except for the error that floats leave in the last place.
// A difference has the error of its terms, so for 1000.3 - 1000.1 pass 1000.3 as `magnitude` to get 0.2.
function number(value, magnitude = value) {
  const tolerance = Math.abs(magnitude) * Number.EPSILON;
  for (let digits = 1; digits <= 15; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.abs(rounded - value) <= tolerance) return formatter.format(rounded);
  }
  return formatter.format(value);
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

function capitalised(word) {
  return word[0].toUpperCase() + word.slice(1);
}

// A workshop's lengths of time are in days, hours and minutes.
function inPlainUnits() {
  return data.workshop && clock.unit !== "";
}

// In its two largest units, as in "2 d 3 h". Working time has no days, since a day's work is seldom 24 hours.
function inTwoUnits(time, { withDays = true } = {}) {
  if (time < 0) return `-${inTwoUnits(-time, { withDays })}`;
  if (!withDays && clock.seconds >= DAY) return `${number(time)} ${clock.unit[0]}`;
  const seconds = time * clock.seconds;
  if (seconds < 60) return seconds ? `${Number(seconds.toPrecision(3))} s` : "0 min";
  const minutes = Math.round(seconds / 60);
  const hours = Math.round(seconds / 3600);
  const parts =
    withDays && minutes >= 24 * 60
      ? { d: Math.floor(hours / 24), h: hours % 24 }
      : { h: Math.floor(minutes / 60), min: minutes % 60 };
  return Object.keys(parts).filter((unit) => parts[unit]).map((unit) => `${parts[unit]} ${unit}`).join(" ");
}

// A length of time with its unit.
function amount(time, magnitude, { withDays = false } = {}) {
  if (inPlainUnits()) return inTwoUnits(time, { withDays });
  const unit = time === 1 ? clock.unit.replace(/s$/, "") : clock.unit;
  return `${number(time, magnitude)} ${unit}`.trim();
}

// What the wall clock reads at a time, counted from the start. The two differ once the clocks have changed.
function onWall(time) {
  return time + clock.ahead[firstIndex(clock.changes.length, (i) => clock.changes[i] > time)];
}

// The time at which the wall clock first reads this or more.
function reaching(reading) {
  const passed = firstIndex(clock.changes.length, (i) => clock.changes[i] + clock.ahead[i] > reading);
  return Math.max(reading - clock.ahead[passed], clock.changes[passed - 1] ?? -Infinity);
}

// Dates are those of the plant's wall clock, whatever the browser's zone is. UTC stands in for it.
function dateParts(time) {
  let seconds = Math.round(clock.start + onWall(time) * clock.seconds);
  if (data.workshop) seconds = 60 * Math.floor(seconds / 60);
  const text = new Date(1000 * seconds).toUTCString(); // As in "Mon, 04 Jan 2027 06:30:00 GMT".
  const [weekday, day, month, year, timeOfDay = ""] = text.split(/,? /);
  return { weekday, dayAndMonth: `${Number(day)} ${month}`, year, timeOfDay: timeOfDay.replace(/:00$/, "") };
}

function date(time) {
  const { weekday, dayAndMonth, year, timeOfDay } = dateParts(time);
  return `${weekday} ${dayAndMonth} ${year} ${timeOfDay}`;
}

function dateWithoutYear(time) {
  const { weekday, dayAndMonth, timeOfDay } = dateParts(time);
  return `${weekday} ${dayAndMonth} ${timeOfDay}`;
}

// Midnight is the end of the day before: an order due on the 6th is not due on the 7th at 00:00.
function deadline(time, dateText = date) {
  if (!hasDates) return number(time);
  const secondBefore = time - 1 / clock.seconds;
  const endsDay = dateParts(secondBefore).weekday !== dateParts(time).weekday;
  return endsDay ? dateText(secondBefore).replace(/ \S+$/, "") : dateText(time);
}

// A point in time: a date if the scenario has a start, and else a number.
function moment(time) {
  return hasDates ? date(time) : number(time);
}

// The round times between `from` and `to`, at least `leastStep` apart, each as { time, label }.
function axisTicks(from, to, leastStep) {
  const showsDates = hasDates && leastStep * clock.seconds > 0.5;
  const { step, zero, label } = showsDates ? dateScale(leastStep) : numberScale(leastStep);
  const ticks = [];
  const [first, last] = showsDates ? [onWall(from), onWall(to)] : [from, to];
  // The 1e-9 keeps a tick that lies exactly at either end.
  for (let count = Math.ceil((first - zero) / step - 1e-9); ticks.length < 50; count++) {
    const reading = zero + count * step;
    if (!(reading <= last + step * 1e-9)) break;
    const time = showsDates ? reaching(reading) : reading;
    if (time === ticks.at(-1)?.time) continue; // The clocks skip it.
    ticks.push({ time, label: label(time, ticks.length === 0) });
  }
  return ticks;
}

// The first of 1, 2, 5, 10, 20, 50... (or 0.1, 0.2, 0.5...) that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function numberScale(leastStep) {
  return { step: roundStep(leastStep), zero: 0, label: (time) => number(time + 0) }; // -0 + 0 is 0.
}

function dateScale(leastStep) {
  const leastSeconds = Math.max(leastStep * clock.seconds, data.workshop ? 60 : 0);
  const seconds = clock.steps.find((step) => step >= leastSeconds) ?? WEEK * roundStep(leastSeconds / WEEK);
  const aMonday = 4 * DAY; // 5 January 1970. Counted from there, weekly ticks fall on Mondays.

  function label(time, isFirst) {
    const { weekday, dayAndMonth, year, timeOfDay } = dateParts(time);
    if (seconds > WEEK) return `${dayAndMonth} ${year}`;
    if (seconds >= DAY || timeOfDay === "00:00") return `${weekday} ${dayAndMonth}`;
    return isFirst ? `${weekday} ${timeOfDay}` : timeOfDay;
  }
  return { step: seconds / clock.seconds, zero: (aMonday - clock.start) / clock.seconds, label };
}
