// Times are in UTC, as they are in the daemon's reasons.

export const clock = (time) => new Date(time).toISOString().slice(11, 19);

export const dayAndClock = (time) => `${new Date(time).toISOString().slice(0, 10)} ${clock(time)} UTC`;

export const number = (n) => n.toLocaleString("en");

export const money = (n) => n.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const spaced = (name) => name.replace(/[_-]/g, " ");

export function span(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}
