// The Parts tab: its target, its donors, and what joins them to the sliders and the stage.

import { $, exampleButton, exampleFile, onFiles, strengthSliders, tell } from "./dom.js";
import { donorCard } from "./donor.js";
import { ask, facesOf, upload } from "./faces.js";
import { History } from "./history.js";
import { shareSliders } from "./shares.js";
import { attachStage } from "./stage.js";

const EXAMPLES = ["face-1.jpg", "face-5.jpg", "face-4.jpg", "mask-1.png", "mask-2.png"];
const FIRST_DONORS = ["face-2.jpg", "face-3.jpg", "face-4.jpg"];

export async function partsTab({ classes, parts, attributes, hasExamples }, onChange) {
  const history = new History({ target: null, donors: [], parts: {}, strengths: {}, correct: [], paint: [] }, show);
  const shows = [
    attachStage(classes, history),
    shareSliders(parts, history),
    strengthSliders($("shape"), attributes, 2, history),
  ];
  const cards = new WeakMap();
  const keep = (wanted) => Object.fromEntries(Object.entries(history.state.parts).filter(wanted));
  const setTarget = (target) => history.commit({ target, correct: [], paint: [] });

  function card(donor) {
    const toggle = (part) => {
      const { donor: giver, share } = history.state.parts[part] ?? {};
      const others = keep(([name]) => name !== part);
      history.commit({ parts: giver === donor && share ? others : { ...others, [part]: { donor, share: 1 } } });
    };
    const remove = () => {
      const donors = history.state.donors.filter((own) => own !== donor);
      history.commit({ donors, parts: keep(([, own]) => own.donor !== donor) });
    };
    if (!cards.has(donor))
      cards.set(donor, donorCard(donor, parts, { toggle, remove, useAsTarget: () => setTarget(donor) }));
    return cards.get(donor);
  }

  let before = {};
  function show() {
    const { target, donors } = history.state;
    if (target !== before.target) {
      $("target-name").textContent = $("target-name").title = target?.name ?? "Drop a photo or a mask";
      $("target-picture").hidden = $("stage").hidden = !target;
      if (target) $("target-picture").src = target.picture;
      $("next-face").hidden = !target?.isPhoto;
      tell($("target-messages"), { notes: target?.notes });
    }
    if (donors !== before.donors) $("donors").replaceChildren(...donors.map(card));
    for (const donor of donors) card(donor).show(Object.keys(keep(([, own]) => own.donor === donor && own.share)));
    before = history.state;
    for (const own of shows) own();
    onChange();
  }

  // Files are read one after another, so the last that was chosen is the one that stays.
  let reading = Promise.resolve();
  function read(panel, messages, jobs) {
    reading = reading.then(async () => {
      const told = { errors: [], notes: [] };
      panel.ariaBusy = true;
      for (const job of jobs) {
        await job().then(
          (face) => told.notes.push(...face.notes),
          (error) => told.errors.push(error.message),
        );
      }
      tell(messages, told);
      panel.ariaBusy = false;
    });
    return reading;
  }

  const chooseTarget = (load) => {
    const choose = async () => {
      const face = await load();
      setTarget(face);
      return face;
    };
    return read($("target-drop"), $("target-messages"), [choose]);
  };

  function addDonors(files) {
    const add = (file) => async () => {
      const face = await upload(await file);
      const { donors } = history.state;
      if (!donors.some((own) => own.id === face.id)) history.commit({ donors: [...donors, face] });
      return face;
    };
    return read($("donor-drop"), $("donor-messages"), files.map(add));
  }

  const chooseExample = (name) => chooseTarget(async () => upload(await exampleFile(name)));
  onFiles($("target-file"), $("target-drop"), ([file]) => chooseTarget(() => upload(file)));
  onFiles($("donor-files"), $("donor-drop"), addDonors);
  $("next-face").onclick = () => {
    const { file, number = 1 } = history.state.target;
    chooseTarget(() => upload(file, number + 1).catch((error) => (number > 1 ? upload(file) : Promise.reject(error))));
  };
  $("reset-parts").onclick = () => history.commit({ parts: {}, correct: [], paint: [] });
  $("reset-shape").onclick = () => history.commit({ strengths: {} });
  $("shape-panel").hidden = !attributes.length;

  if (hasExamples) {
    $("target-examples").append(...EXAMPLES.map((name) => exampleButton(name, chooseExample)));
    chooseExample(EXAMPLES[0]);
    await addDonors(FIRST_DONORS.map(exampleFile));
  }
  history.begin();

  const withTarget = async (path) => {
    if (!history.state.target) throw new Error("Choose a target first.");
    return ask(path, history.state);
  };
  return {
    history,
    output: "edited.png",
    download: () => withTarget("download"),
    command: () => withTarget("command"),
    files: () => facesOf({ ...history.state, parts: keep(([, own]) => own.share) }).map((face) => face.file),
  };
}
