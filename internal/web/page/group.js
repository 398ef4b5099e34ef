// The card of one group.

import { nodeChart, states } from "./chart.js";
import { html } from "./dom.js";
import { clock, counted, money, number, spaced, span } from "./words.js";

const ailments = {
  backoff: ["bad", "Launches fail"],
  probing: ["warn", "Trying a launch"],
  breaker: ["bad", "Boots fail"],
  spot_price: ["warn", "Spot too dear"],
};

function condition(group) {
  const [tone, text] = ailments[group.health]
    ?? (!group.known ? ["bad", "Cloud unreadable"]
      : group.limited_by ? ["warn", `Held by ${group.limited_by}`]
      : group.update ? ["info", "Updating"]
      : ["good", group.spot ? "Spot healthy" : "Healthy"]);
  return html("span", `pill ${tone}`, text);
}

/** The legend gives the values now, or at the point under the pointer. */
function legend(point) {
  const entry = (key, value) => html("li", value === 0 ? `${key} none` : key, html("b", "", value === null ? "?" : number(value)), html("span", "", key));
  return html("ul", "legend",
    [...states, "needed"].map((key) => entry(key, point[key] ?? 0)),
    ["floor", "ceiling"].map((key) => entry(key, point.known ? point[key] ?? 0 : null)));
}

function facts(group) {
  const fact = (applies, name, value, tone = "") => Boolean(applies) && html("li", tone, `${name} `, html("b", "", value()));
  return html("ul", "facts",
    fact(true, "Boundaries", () => `${group.min}–${group.max}`),
    fact(group.price !== null, "Spend", () => `${money(group.spend_per_hour)}/h`),
    fact(group.boot_seconds, "Boot", () => span(group.boot_seconds)),
    fact(group.want_spares, "Spares", () => `${group.spares} of ${group.want_spares}`),
    fact(group.overhead, "Idle spend", () => `${group.overhead.toFixed(2)}× a plain timeout's`),
    fact(group.fenced, "Fenced", () => number(group.fenced)),
    fact(group.spot_price_percent, "Spot price", () => `${Math.round(group.spot_price_percent)}% of On-Demand`),
    fact(group.spot_strategy, "Strategy", () => group.spot_strategy),
    fact(group.spot, "Recent interruptions", () => number(group.interruptions)),
    fact(group.launch_failures, "Failed launches", () => number(group.launch_failures)),
    fact(group.backoff_until, "Next try", () => clock(group.backoff_until), "bad"),
    fact(group.unavailable, "Down or drained", () => counted(group.unavailable, "node"), "warn"),
    fact(group.stuck_jobs, "Stuck", () => counted(group.stuck_jobs, "job"), "bad"),
    fact(group.orphans, "Orphans", () => counted(group.orphans, "instance"), "bad"));
}

export function groupCard(group, timeline, period, pointer) {
  const points = timeline.flatMap(({ groups, at, from, to }) => {
    const sample = groups.find((other) => other.name === group.name);
    return sample ? [{ ...sample, at, from, to }] : [];
  });
  const pointed = pointer !== null && points.find((point) => point.from <= pointer && pointer <= point.to);
  const tags = [group.provider, group.spot && "Spot", group.pool && `pool ${group.pool}`,
    group.mode !== "on" && `mode ${group.mode}`, group.window && `window ${group.window}`];
  const remark = (tone, subject, text) => html("p", `remark ${tone}`, html("b", "", subject), " ", text);
  return html("article", "card group",
    html("div", "heading",
      html("h2", "", group.name),
      html("span", "tags", tags.filter(Boolean).join(" · ")),
      pointed ? html("span", "pill", `at ${clock(pointed.at)}`) : condition(group)),
    legend(pointed || group),
    html("div", "frame", nodeChart(group.name, points, period, pointer)),
    facts(group),
    (group.holds ?? []).map((hold) => remark("warn", spaced(hold.limit), hold.reason)),
    group.update && remark("info", `updating since ${clock(group.update.began)}`, group.update.reason));
}
