// Polls the daemon, and draws what it last said.

import { html, show } from "./dom.js";
import { groupCard } from "./group.js";
import { side, totals } from "./panels.js";
import { clock, dayAndClock, span } from "./words.js";

const minute = 60e3;
const longestPeriod = 360 * minute;
const pollEvery = 1000;
const patience = 8000;

let report = null;
let samples = [];
let sinceCycle = 0; // seconds
let silence = null; // why the last poll failed
let pointer = null; // in percent of a chart's width

async function get(path) {
  const reply = await fetch(new URL(path, location.href), { signal: AbortSignal.timeout(patience) });
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
  return reply.json();
}

async function poll() {
  try {
    if (document.hidden && report) return;
    const history = await get(`api/v1/history?after=${silence ? 0 : samples.at(-1)?.at ?? 0}`);
    report = await get("api/v1/status");
    const now = Date.parse(report.at);
    samples = [...(silence ? [] : samples), ...history.samples].filter(({ at }) => at <= now && now - at < longestPeriod + minute);
    sinceCycle = history.seconds_since_cycle;
    silence = null;
  } catch (error) {
    silence = error.message;
  } finally {
    setTimeout(poll, pollEvery);
  }
  draw();
}

/** Returns the samples in the chosen period, and the report as the last, each with its part of the width. */
function timeline() {
  const now = Date.parse(report.at);
  const chosen = document.querySelector("#range :checked").value * minute;
  const length = Math.min(chosen, Math.max(2 * minute, now - (samples[0]?.at ?? now)));
  const period = { from: now - length, to: now + length / 100 };
  const x = (time) => Number(((100 * Math.max(0, time - period.from)) / (period.to - period.from)).toFixed(3));
  // Past this, no cycle succeeded, and the chart has a gap.
  const holds = Math.max(5 * minute, (3 * report.cycle.next_ns) / 1e6);
  const all = [...samples, { ...report.budget, at: now, groups: report.groups }];
  const points = all.map((sample, i) => ({ ...sample, from: x(sample.at), to: x(Math.min(all[i + 1]?.at ?? period.to, sample.at + holds)) }));
  return { period, points: points.filter(({ from, to }) => to > from) };
}

/** Returns what makes the figures old, as a word and a banner, or nothing if they are live. */
function trouble() {
  const last = report?.cycle.last_success;
  const asOf = last ? ` The figures are from ${dayAndClock(last)}.` : "";
  if (silence) return ["No answer", `scalerd doesn't answer.${asOf}`, silence];
  if (report.cycle.error) return ["Failing", `Cycles are failing, and nothing changes until they succeed.${asOf}`, report.cycle.error];
  if (sinceCycle > 30 + (3 * (report.cycle.next_ns + report.cycle.duration_ns)) / 1e9) return ["Stale", `Cycles have stopped coming.${asOf}`];
  return [];
}

const banner = (tone, text, detail) => html("div", `banner ${tone}`, html("b", "", text), detail && html("pre", "", detail));

function draw() {
  const [word, problem, detail] = trouble();
  const last = report?.cycle.last_success;
  document.body.classList.toggle("old", Boolean(word));
  document.title = word ? `${word} · scalerd` : "scalerd";
  show("pulse",
    html("span", `pill ${word ? "bad" : last ? "good" : "info"}`, word ?? (last ? "Live" : "Starting")),
    last && html("time", "", `${clock(last)} UTC`));
  show("banners",
    word && banner("bad", problem, detail),
    report?.reload.error && banner("warn", "The policy file is refused, so the last good one runs.", report.reload.error),
    report?.dry_run && banner("info", "This is a dry run: scalerd decides, and changes nothing."));
  if (!last) {
    for (const id of ["totals", "groups", "side", "policy"]) show(id);
    return;
  }
  const { period, points } = timeline();
  show("totals", totals(report, points));
  show("groups", report.groups.map((group) => groupCard(group, points, period, pointer)));
  show("side", side(report));
  show("policy", `Policy loaded ${dayAndClock(report.reload.last_success)}`, word === "Stale" && ` · last cycle ${span(sinceCycle)} ago`);
}

function point(event) {
  const box = event.target.closest?.(".frame")?.firstChild.getBoundingClientRect();
  const was = pointer;
  pointer = box ? Math.round(Math.min(100, Math.max(0, (100 * (event.clientX - box.left)) / box.width)) * 4) / 4 : null;
  if (pointer !== was) draw();
}

const groups = document.getElementById("groups");
groups.addEventListener("pointermove", point);
groups.addEventListener("pointerleave", point);
document.getElementById("range").addEventListener("change", () => report && draw());
poll();
