// The top of the page: the job, its warnings and the findings.
import { records } from "./data.js";
import { button, byId, element, factList } from "./dom.js";
import { formatNumber, formatTime } from "./format.js";

export function showHeader(job) {
  const summary = Object.fromEntries(records(job, "summary")
    .filter(({ section }) => section === "job" || section === "quality").map((row) => [row.name, row]));
  const command = (summary.command?.detail || "Profile").replace(/^\S*\//, "");
  Object.assign(byId("command"), { textContent: command, title: summary.command?.detail ?? "" });
  document.title = `${command} · mprof`;

  const counts = [["Ranks", "ranks"], ["Hosts", "hosts"], ["GPUs", "gpus"], ["Messages", "matched_messages"],
    ["Lost records", "lost_records"]].filter(([, key]) => summary[key]?.count);
  const clockError = summary.clock_error?.time_ns;
  byId("facts").append(...factList([
    ["Time", formatTime(job.end - job.start)],
    ...counts.map(([label, key]) => [label, formatNumber(summary[key].count)]),
    ...(clockError ? [["Clock error", `≤ ${formatTime(clockError)}`]] : []),
  ]));
}

function findingItem(finding, timeline) {
  const stake = element("div", { className: "stake" },
    element("strong", {}, `${Math.round(100 * finding.share)}%`),
    element("span", { className: "note" }, formatTime(finding.time)));
  const words = element("div", {},
    element("p", { className: "sentence" }, finding.sentence),
    element("p", { className: "note" }, finding.evidence),
    element("p", {}, finding.advice));
  return element("li", {}, stake, words, button("Show on timeline", () => timeline.showPlace(finding)));
}

export function showFindings(job, timeline) {
  const diagnosis = records(job, "summary").filter(({ section }) => section === "diagnosis");
  byId("warnings").append(...[...diagnosis.map(({ detail }) => detail), ...job.warnings]
    .map((warning) => element("li", {}, warning)));
  byId("finding-list").append(...job.findings.map((finding) => findingItem(finding, timeline)));
  byId("caveat").textContent = `${job.findings.length ? "" : "Nothing stands out. "}${job.caveat}`;
}

export function showContents() {
  const sections = document.querySelectorAll("section:not([hidden])");
  byId("contents").append(...[...sections].map((section) =>
    element("a", { href: `#${section.id}` }, section.querySelector("h2").textContent)));
}
