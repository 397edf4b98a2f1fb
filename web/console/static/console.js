// The pages come whole from the server. This keeps them current, and adds what forms cannot do.
"use strict";

const REFRESH_MS = 1500;
// A page that is costly to make, such as that of a huge job, is asked for less often.
const REST_PER_WORK = 8;

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

// Changes only what differs, so focus, scrolling, typed text and open details all survive.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) {
    old.replaceWith(fresh);
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, at) => (at < olds.length ? patch(olds[at], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

function followLog(change) {
  const before = document.querySelector(".log");
  const isAtEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
  change();
  const log = document.querySelector(".log");
  if (log && isAtEnd) log.scrollTop = log.scrollHeight;
}

async function refresh() {
  const response = await fetch(location.href);
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  followLog(() => patch(document.querySelector("main"), page.querySelector("main")));
}

async function keepCurrent() {
  let workMs = 0;
  while (document.querySelector("main[data-live]")) {
    const restMs = Math.min(Math.max(REFRESH_MS, workMs * REST_PER_WORK), 10_000);
    await new Promise((resolve) => setTimeout(resolve, restMs));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const began = performance.now();
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
    workMs = performance.now() - began;
  }
}

function put(url, file, onProgress) {
  const request = new XMLHttpRequest(); // Unlike fetch, it reports an upload's progress.
  request.open("PUT", url);
  request.setRequestHeader("X-Proof", document.body.dataset.proof);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  request.send(file);
  return new Promise((resolve) => (request.onloadend = () => resolve(request)));
}

async function upload(files) {
  const note = document.getElementById("uploading");
  note.hidden = false;
  for (const file of files) {
    const show = (share) => {
      note.className = "note idle";
      note.textContent = `Uploading ${file.name}: ${Math.floor(share * 100)}%`;
    };
    show(0);
    const url = `${location.pathname.replace(/\/$/, "")}/${encodeURIComponent(file.name)}`;
    const exists = await fetch(url, { method: "HEAD" }).then((reply) => reply.ok, () => false);
    if (exists && !confirm(`${file.name} exists already. Replace it?`)) continue;
    const reply = await put(`${url}?overwrite=${exists}`, file, show);
    if (reply.status !== 201) {
      const known = { 0: "it could not be sent", 401: "you are signed out" };
      note.className = "note bad";
      note.textContent = `${file.name} was not uploaded: ${known[reply.status] ?? reply.responseText}`;
      return;
    }
  }
  location.reload();
}

function acceptUploads(input) {
  input.addEventListener("change", () => {
    upload([...input.files]);
    input.value = "";
  });
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) upload([...event.dataTransfer.files]);
  });
}

addEventListener("submit", (event) => {
  const { confirm: question, ask } = { ...event.target.dataset, ...event.submitter?.dataset };
  if (question && !confirm(question)) event.preventDefault();
  if (ask && !(event.target.elements.name.value = prompt(ask) ?? "")) event.preventDefault();
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("DOMContentLoaded", () => {
  // Hadoop's explorer.html keeps the path after a #, which no server sees.
  if (location.pathname === "/files/" && location.hash.startsWith("#/")) {
    location.replace(`/files${location.hash.slice(1)}`);
  }
  document.getElementById("theme").addEventListener("click", switchTheme);
  const input = document.getElementById("upload");
  if (input) acceptUploads(input);
  document.querySelector(".log")?.scrollTo(0, 1e9);
  keepCurrent();
});
