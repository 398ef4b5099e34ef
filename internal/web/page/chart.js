// Step charts. A point holds from `from` to `to`, both in percent of the width.

import { svg } from "./dom.js";
import { clock, number } from "./words.js";

/** The states in the order in which they are stacked. */
export const states = ["busy", "idle", "booting", "stopping"];

const stacked = (point, keys) => keys.reduce((sum, key) => sum + (point[key] ?? 0), 0);
export const powered = (point) => stacked(point, states);
const highest = (points, value) => points.reduce((most, point) => Math.max(most, value(point)), 0);

/** Splits points into unbroken runs of those that pass a test. */
function runs(points, test = () => true) {
  const all = [];
  for (const point of points.filter(test)) {
    if (all.at(-1)?.at(-1).to === point.from) all.at(-1).push(point);
    else all.push([point]);
  }
  return all;
}

function steps(run, y) {
  let path = `M${run[0].from} ${y(run[0])}`;
  run.forEach((point, i) => {
    if (i > 0 && y(point) !== y(run[i - 1])) path += `H${point.from}V${y(point)}`;
  });
  return `${path}H${run.at(-1).to}`;
}

/** Returns the ways to draw values from 0 to top on a plot of 100 by 100. */
function pen(points, top) {
  const y = (value) => (point) => (100 - (100 * Math.min(value(point), top)) / top).toFixed(2);
  const path = (name, parts) => svg("path", { class: name, d: parts.join("") });
  return {
    line: (name, value, test) => path(`line ${name}`, runs(points, test).map((run) => steps(run, y(value)))),
    area: (name, value, test) => path(`area ${name}`, runs(points, test).map((run) => `${steps(run, y(value))}V100H${run[0].from}Z`)),
  };
}

const plot = (...paths) => svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths);

const multiples = (step, from, to) =>
  Array.from({ length: Math.floor(to / step) - Math.ceil(from / step) + 1 }, (_, i) => (Math.ceil(from / step) + i) * step);

function grid(top, period) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(top / 4)));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => top / n <= 4.5);
  const length = period.to - period.from;
  const tick = [1, 2, 5, 10, 15, 30, 60, 120].map((minutes) => minutes * 60e3).find((ms) => length / ms <= 5);
  return [
    multiples(step, 0, top).flatMap((n) => {
      const y = `${100 - (100 * n) / top}%`;
      return [svg("line", { class: "grid", x2: "100%", y1: y, y2: y }), svg("text", { class: "count", x: -8, y }, number(n))];
    }),
    multiples(tick, period.from + length / 20, period.to - length / 20).map((time) =>
      svg("text", { class: "time", x: `${(100 * (time - period.from)) / length}%`, y: "100%", dy: 16 }, clock(time).slice(0, 5))),
  ].flat();
}

/** Draws a group's nodes by state, with what is needed on top, against its floor and ceiling. */
export function nodeChart(name, points, period, pointer) {
  const wanted = (point) => powered(point) + (point.needed ?? 0);
  const supply = Math.max(2, highest(points, (point) => Math.max(powered(point), point.ceiling ?? 0)));
  // A long queue runs off the top, or it would flatten all else.
  const top = 1.08 * Math.max(supply, Math.min(highest(points, wanted), 1.6 * supply));
  const { line, area } = pen(points, top);
  const ailing = (point) => point.health !== "ok";
  const x = `${pointer}%`;
  return svg("svg", { class: "chart", role: "img", "aria-label": `Nodes of ${name} over time` },
    plot(area("ailing", () => top, ailing)),
    runs(points, ailing).map((run) => [run[0].from, run.at(-1).to]).filter(([from, to]) => to - from >= 12)
      .map(([from, to]) => svg("text", { class: "ailment", x: `${Math.min(88, (from + to) / 2)}%`, y: -4 }, "launches held")),
    grid(top, period),
    plot(
      area("needed", wanted, (point) => point.needed),
      states.map((state, i) => area(state, (point) => stacked(point, states.slice(0, i + 1)), (point) => point[state])).reverse(),
      line("ceiling", (point) => point.ceiling ?? 0, (point) => point.known),
      line("floor", (point) => point.floor, (point) => point.known && point.floor)),
    pointer !== null && svg("line", { class: "pointer", x1: x, x2: x, y2: "100%" }));
}

/** Draws one value over time, under its cap if it has one. */
export function sparkline(name, points, value, cap) {
  const { line, area } = pen(points, 1.05 * Math.max(highest(points, value), cap) || 1);
  return svg("svg", { class: `spark ${name}`, "aria-hidden": true },
    plot(area("under", value), line("over", value), cap > 0 && line("cap", () => cap)));
}

export const meter = (share) =>
  svg("svg", { class: `meter ${share >= 1 ? "bad" : share >= 0.9 ? "warn" : "info"}`, "aria-hidden": true },
    svg("rect", { class: "track", width: "100%", height: "100%", rx: 4 }),
    svg("rect", { width: `${Math.min(100, 100 * share)}%`, height: "100%", rx: 4 }));
