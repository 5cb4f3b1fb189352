// Keeps a running job's page up to date, without losing the reader's place.
"use strict";

const PERIOD_MS = 2000;

async function refresh() {
  // Once the job has ended, the proxy redirects to its history.
  const response = await fetch(location.href, { redirect: "manual", cache: "no-store" });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || !fresh.getElementById("state")) {
    throw new Error("the answer is not the job's page");
  }
  for (const old of document.querySelectorAll("details")) {
    fresh.getElementById(old.id)?.toggleAttribute("open", old.open);
  }
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
  document.title = fresh.title;
}

async function follow() {
  if (!document.hidden && getSelection().isCollapsed) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(follow, PERIOD_MS);
}

setTimeout(follow, PERIOD_MS);
