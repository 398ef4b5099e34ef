// What the page says of the whole cluster.

import { meter, powered, sparkline, states } from "./chart.js";
import { html } from "./dom.js";
import { clock, counted, money, number, spaced } from "./words.js";

const total = (groups, value) => groups.reduce((sum, group) => sum + (value(group) ?? 0), 0);

const tile = (title, figure, unit, detail, picture) =>
  html("div", "card tile", html("h2", "", title), html("p", "figure", figure, " ", html("small", "", unit)), html("p", "detail", detail), picture);

export function totals({ groups, budget }, timeline) {
  const needed = (group) => group.needed;
  const byState = states.map((state) => [total(groups, (group) => group[state]), state]);
  const held = groups.filter((group) => group.limited_by).length;
  const unpriced = groups.filter((group) => group.price === null).length;
  const spend = (amount) => (unpriced === groups.length && amount === 0 ? "?" : money(amount));
  const of = (cap) => cap > 0 && `of ${number(cap)}`;
  const share = (used, cap) => (cap > 0 ? `${Math.round((100 * used) / cap)}% of the budget` : "No cap");
  return [
    tile("Nodes up", number(total(groups, powered)), "",
      byState.filter(([n]) => n > 0).map(([n, state]) => `${number(n)} ${state}`).join(" · ") || "All are off",
      sparkline("busy", timeline, (sample) => total(sample.groups, powered), 0)),
    tile("Nodes needed", number(total(groups, needed)), "", held ? `${counted(held, "group")} held back` : "No group held back",
      sparkline("needed", timeline, (sample) => total(sample.groups, needed), 0)),
    tile("Spend per hour", spend(budget.spend_per_hour), of(budget.per_hour),
      unpriced ? `No price for ${counted(unpriced, "group")}` : share(budget.spend_per_hour, budget.per_hour),
      sparkline("idle", timeline, (sample) => sample.spend_per_hour ?? 0, budget.per_hour)),
    tile("Spend this month", spend(budget.spend_this_month), of(budget.per_month),
      budget.exhausted ? "Spent: no job starts" : share(budget.spend_this_month, budget.per_month),
      budget.per_month > 0 ? meter(budget.spend_this_month / budget.per_month) : sparkline("idle", timeline, (sample) => sample.spend_this_month ?? 0, 0)),
    budget.max_vcpus > 0 && tile("vCPUs", number(budget.vcpus), of(budget.max_vcpus), share(budget.vcpus, budget.max_vcpus), meter(budget.vcpus / budget.max_vcpus)),
  ];
}

const tones = { raise_ceiling: "info", raise_floor: "info", power_up: "good", launch: "good", unfence: "good", fence: "warn", evict: "warn" };

const entry = (tone, title, subject, aside, ...texts) =>
  html("li", tone,
    html("p", "what", html("b", "", title), " ", html("span", "", subject), aside && html("time", "", aside)),
    texts.map((text) => text && html("p", "why", text)));

const panel = (name, title, entries) => html("section", `card ${name}`, html("h2", "", title), html("ol", "entries", entries));

export function side({ notices, unhelped, unreadable_jobs: unreadable, decisions, actions, dry_run: dryRun }) {
  const waiting = unhelped.map((u) => entry("", counted(u.jobs, "job"), "", "", u.reason));
  if (unreadable) waiting.push(entry("warn", counted(unreadable, "job"), "", "", "skipped: Slurm's row made no sense"));
  const decided = ((dryRun ? actions : decisions) ?? []).map((d) =>
    entry(d.error ? "bad" : tones[d.kind], spaced(d.kind) + (d.error ? " failed" : ""), d.group, d.at && clock(d.at), d.reason, d.error));
  return [
    notices.length > 0 && panel("notices", "Notices", notices.map((n) => entry("warn", spaced(n.topic), n.group, "", n.text))),
    waiting.length > 0 && panel("waiting", "Pending jobs that buy no node", waiting),
    panel("decisions", dryRun ? "What it would do" : "Decisions", decided.length > 0 ? decided : html("li", "empty", "Nothing so far.")),
  ];
}
