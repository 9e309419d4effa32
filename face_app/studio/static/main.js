// Starts both tabs, and gives the header's buttons to the one that is open.

import { limits, request } from "./api.js";
import { $, element, save, tell } from "./dom.js";
import { partsTab } from "./parts.js";
import { sketchTab } from "./sketch.js";

const tabs = {};
let open = "parts";

function showButtons() {
  $("undo").disabled = !tabs[open]?.history.canUndo;
  $("redo").disabled = !tabs[open]?.history.canRedo;
  tell($("action-messages"));
}

function openTab(name) {
  open = name;
  for (const own of Object.keys(tabs)) {
    $(own).hidden = own !== name;
    $(`${own}-tab`).ariaSelected = own === name;
  }
  showButtons();
}

function action(button, run) {
  button.onclick = async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = true;
    tell($("action-messages"));
    await run(tabs[open]).catch((error) => tell($("action-messages"), { errors: [error.message] }));
    button.ariaBusy = false;
  };
}

async function copyCommand(tab) {
  const own = tab.files();
  const { command, files } = await tab.command();
  const fetched = async ([name, address]) => new File([await (await fetch(address)).blob()], name);
  const needed = [...own, ...(await Promise.all(Object.entries(files).map(fetched)))];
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

function onKey(event) {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || $("command-dialog").open) return;
  event.preventDefault();
  tabs[open].history[key === "y" || event.shiftKey ? "redo" : "undo"]();
}

// A file that misses its place must not replace the page, and the work with it.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

try {
  const setup = await request("setup");
  Object.assign(limits, setup.limits);
  tabs.parts = await partsTab(setup.parts, showButtons);
  tabs.sketch = await sketchTab(setup.sketch, showButtons);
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
  $("close-command").onclick = () => $("command-dialog").close();
  action($("copy"), copyCommand);
  action($("download"), async (tab) => save(await tab.download(), tab.output));
  addEventListener("keydown", onKey);
  for (const part of document.querySelectorAll("header [inert], main[inert]")) part.inert = false;
  $("status").textContent = "Ready";
  $("status").className = "ready";
} catch (error) {
  $("status").textContent = error.message;
  $("status").className = "error";
}
