// Calls over time, as stacked bars.

import { el, svg } from "../lib/dom.js";
import { count, moment, number, span } from "../lib/format.js";
import { muted, tone } from "../lib/parts.js";

/** @type {Outcome[]} */
export const OUTCOMES = ["allowed", "denied", "limited", "held", "failed", "withheld"];

const HEIGHT = 100;
/** One denial stays visible beside thousands of allowed calls. */
const MIN_BAR = 1.5;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * The next round number that can be halved.
 * @param {number} peak
 */
function ceiling(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return ([2, 4, 6, 8].find((step) => step * power >= peak) ?? 10) * power;
}

/**
 * @param {Summary["buckets"][number]} bucket
 * @param {number} x
 * @param {number} top
 */
function bar(bucket, x, top) {
  const present = OUTCOMES.filter((outcome) => bucket[outcome] > 0);
  const words = present.map((outcome) => `${number(bucket[outcome])} ${outcome}`).join(", ") || "no calls";
  let y = HEIGHT;
  const pieces = present.map((outcome) => {
    const height = Math.max(MIN_BAR, (bucket[outcome] / top) * HEIGHT);
    y -= height;
    return svg("rect", { class: `${tone(outcome)} ${outcome}`, x: x + 0.14, y, width: 0.72, height });
  });
  const column = svg("rect", { class: "column", x, width: 1, height: HEIGHT });
  return svg("g", {}, svg("title", {}, `${moment(bucket.time)}: ${words}`), column, pieces);
}

/**
 * What the counts leave out.
 * @param {Summary} summary
 */
function gaps({ counted_since, outages }) {
  const cut =
    counted_since &&
    `Counting stopped at ${moment(counted_since)}, so there may be more before then. Choose a shorter time.`;
  const lost =
    outages &&
    `${outages.more ? "At least " : ""}${count(outages.requests, "request")} failed between ${moment(outages.first)} ` +
      `and ${moment(outages.latest)}, while the store was away. They are not in the bars, and have no rows as calls.`;
  return [cut && el("p", "notice warn", cut), lost && el("p", "notice odd", lost)];
}

/** @param {Summary} summary */
export function chart(summary) {
  const { buckets, bucket_seconds, counted_since, outages } = summary;
  const top = ceiling(Math.max(0, ...buckets.map((bucket) => sum(OUTCOMES.map((outcome) => bucket[outcome])))));
  const totals = OUTCOMES.map((outcome) => {
    const total = sum(buckets.map((bucket) => bucket[outcome]));
    const lost =
      outcome === "failed" && outages && ` + ${number(outages.requests)}${outages.more ? "+" : ""} in outages`;
    const figure = el("dd", "", number(total), counted_since && "+", lost);
    return el("div", `${tone(outcome)} ${outcome}`, el("dt", "", outcome), figure);
  });
  const levels = [0, HEIGHT / 2, HEIGHT].map((y) => svg("line", { x1: 0, x2: buckets.length, y1: y, y2: y }));
  const label = `Calls per ${span(bucket_seconds).replace(/^1m$/, "minute")}`;
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${buckets.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    levels,
    buckets.map((bucket, index) => bar(bucket, index, top)),
  );
  const scale = [top, top / 2, 0].map((value) => muted(number(value)));
  const start = buckets.length > 0 && moment(buckets[0].time).replace(/:00$/, "");
  return [
    el("dl", "totals", totals),
    el("div", "plot", el("div", "scale", scale), plot, el("div", "times", muted(start), muted(label), muted("now"))),
    gaps(summary),
  ];
}
