// Starts both tabs, keeps their work, and gives the header's buttons to the one that is open.

import { limits, request, watchServer } from "./api.js";
import { $, element, save, tell } from "./dom.js";
import { allRead, files } from "./files.js";
import { partsTab } from "./parts.js";
import { sketchTab } from "./sketch.js";
import { openStorage } from "./storage.js";

const STATUSES = {
  warming: "Warming up the models…",
  offline: "Offline. Start the studio again, and this page goes on.",
  ready: "Ready",
};

const tabs = {};
let open = "parts";
let storage = null;

const distinct = (names) => [...new Set(names)].filter(Boolean);
const warnUnkept = () => ($("unkept").hidden = false);

function keepWork() {
  const histories = Object.fromEntries(Object.entries(tabs).map(([name, { history }]) => [name, history.snapshot]));
  const names = Object.values(tabs).flatMap((tab) => tab.history.states.flatMap(tab.keptFiles));
  storage?.save({ open, histories }, distinct(names)).then(() => ($("unkept").hidden = true), warnUnkept);
}

function onChange() {
  $("undo").disabled = !tabs[open]?.history.canUndo;
  $("redo").disabled = !tabs[open]?.history.canRedo;
  tell($("action-messages"));
  if (storage && !tabs[open].history.isDraft) keepWork();
}

function openTab(name) {
  open = name;
  for (const own of Object.keys(tabs)) {
    $(own).hidden = own !== name;
    $(`${own}-tab`).ariaSelected = own === name;
  }
  onChange();
}

// For a file that belongs in the other tab.
async function passOn(name, file) {
  await tabs[name].accept(file);
  openTab(name);
}

function action(button, run) {
  button.onclick = async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = true;
    await allRead();
    tell($("action-messages"));
    await run(tabs[open]).catch((error) => tell($("action-messages"), { errors: [error.message] }));
    button.ariaBusy = false;
  };
}

async function copyCommand(tab) {
  const own = distinct(tab.commandFiles()).map((name) => files.get(name));
  const { command, files: made } = await tab.ask("command");
  const fetched = async ([name, address]) => new File([await (await fetch(address)).blob()], name);
  const needed = [...own, ...(await Promise.all(Object.entries(made).map(fetched)))];
  const buttons = needed.map((file) => element("button", { onclick: () => save(file, file.name) }, file.name));
  $("command-files").replaceChildren(...buttons);
  $("command").value = command;
  // Browsers give the clipboard only to localhost and to https.
  const isCopied = await navigator.clipboard?.writeText(command).then(
    () => true,
    () => false,
  );
  $("command-title").textContent = isCopied ? "The command is copied" : "Copy this command";
  $("command-dialog").showModal();
  $("command").select();
}

async function startOver() {
  if (!confirm("Remove all your pictures and edits from this browser?")) return;
  const kept = storage;
  storage = null;
  await kept?.clear();
  location.reload();
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  tabs[open].history[key === "y" || event.shiftKey ? "redo" : "undo"]();
}

function attachHeader() {
  for (const name of Object.keys(tabs)) {
    $(`${name}-tab`).onclick = () => openTab(name);
    $(`${name}-tab`).onkeydown = ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      openTab(name === "parts" ? "sketch" : "parts");
      $(`${open}-tab`).focus();
    };
  }
  $("undo").onclick = () => tabs[open].history.undo();
  $("redo").onclick = () => tabs[open].history.redo();
  $("start-over").onclick = startOver;
  $("close-command").onclick = () => $("command-dialog").close();
  action($("copy"), copyCommand);
  action($("download"), async (tab) => save(await tab.ask("download"), tab.output));
  addEventListener("keydown", onKey);
  addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && tabs[open].take(clipboardData.files));
}

async function start() {
  const { parts, sketch, limits: given } = await request("setup");
  Object.assign(limits, given);
  tabs.parts = partsTab(parts, { onChange, passOn });
  tabs.sketch = sketchTab(sketch, { onChange, passOn });
  const opened = await openStorage(JSON.stringify([parts, sketch])).catch(() => null);
  const work = await opened?.load().catch(() => null);
  for (const [name, tab] of Object.entries(tabs))
    await (work ? tab.history.restore(work.histories[name]) : tab.start());
  openTab(work?.open ?? open);
  storage = opened;
  if (!storage) warnUnkept();
  attachHeader();
  for (const part of document.querySelectorAll("header [inert], main[inert]")) part.inert = false;
}

// A file that misses its place must not replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

let startup = "warming"; // The server may be ready before the page is.
function showStatus(server) {
  const status = server === "ready" ? startup : server;
  if ($("status").className !== status)
    Object.assign($("status"), { className: status, textContent: STATUSES[status] });
}

watchServer(showStatus);
try {
  await start();
  startup = "ready";
} catch (error) {
  [startup, STATUSES.failed] = ["failed", error.message];
}
showStatus("ready");
