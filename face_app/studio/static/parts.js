// The Parts tab: its target, its donors, and what joins them to the sliders and the stage.

import { $, exampleButton, exampleFile, onFiles, strengthSliders, tell } from "./dom.js";
import { donorCard } from "./donor.js";
import { askParts, facesOf, picked, upload } from "./faces.js";
import { inTurn, reading } from "./files.js";
import { History } from "./history.js";
import { shareSliders } from "./shares.js";
import { attachStage } from "./stage.js";

const EXAMPLES = ["face-1.jpg", "face-5.jpg", "face-4.jpg", "mask-1.png", "mask-2.png"];
const FIRST_DONORS = ["face-4.jpg", "face-3.jpg", "face-2.jpg"];

export function partsTab({ classes, parts, attributes, hasExamples }, { onChange, passOn }) {
  const history = new History({ target: null, donors: [], parts: {}, strengths: {}, correct: [], paint: [] }, show);
  const shows = [
    attachStage(classes, history),
    shareSliders(parts, history),
    strengthSliders($("shape"), attributes, 2, history),
  ];
  const cards = new WeakMap();
  const taken = (wanted) => Object.fromEntries(Object.entries(history.state.parts).filter(wanted));
  const forTarget = (...jobs) => inTurn($("target"), $("target-messages"), jobs);
  const forDonors = (...jobs) => inTurn($("donor-panel"), $("donor-messages"), jobs);

  function setTarget(target) {
    if (target !== history.state.target) history.commit({ target, correct: [], paint: [] });
    return target;
  }

  // The newest donor comes first, and gives every part that is not taken yet.
  function addDonor(face) {
    const { donors } = history.state;
    const donor = donors.find((own) => own.id === face.id) ?? face;
    const others = donors.filter((own) => own !== donor);
    history.commit({ donors: [donor, ...others], parts: taken(([, own]) => own.share) });
    return donor;
  }

  function card(donor) {
    const actions = {
      toggle(part) {
        const { donor: giver, share } = history.state.parts[part] ?? {};
        const others = taken(([name]) => name !== part);
        history.commit({ parts: giver === donor && share ? others : { ...others, [part]: { donor, share: 1 } } });
      },
      remove() {
        const donors = history.state.donors.filter((own) => own !== donor);
        history.commit({ donors, parts: taken(([, own]) => own.donor !== donor) });
      },
      useAsTarget: () => setTarget(donor),
      addAnother: () => forDonors(async () => addDonor(await picked(donor))),
    };
    if (!cards.has(donor)) cards.set(donor, donorCard(donor, parts, actions));
    return cards.get(donor);
  }

  let before = {};
  function show() {
    const { target, donors } = history.state;
    if (target !== before.target) {
      $("target-name").textContent = $("target-name").title = target?.name ?? "Drop a photo or a mask";
      $("target-picture").hidden = $("stage").hidden = !target;
      if (target) $("target-picture").src = target.picture;
      $("other-face").hidden = !target?.group;
      tell($("target-messages"), { notes: target?.notes });
    }
    if (donors !== before.donors) $("donors").replaceChildren(...donors.map(card));
    for (const donor of donors) card(donor).show(Object.keys(taken(([, own]) => own.donor === donor && own.share)));
    before = history.state;
    for (const own of shows) own();
    onChange();
  }

  const accept = async (file) => setTarget(await picked(await upload(file)));
  const acceptOrPassOn = (file) =>
    accept(file).catch((refusal) => passOn("sketch", file).catch(() => Promise.reject(refusal)));
  const take = ([file]) => forTarget(reading(file, acceptOrPassOn));
  const acceptDonor = async (file) => addDonor(await picked(await upload(file)));
  const takeDonors = (chosen) => forDonors(...chosen.map((file) => reading(file, acceptDonor)));

  onFiles($("target-file"), $("parts"), take);
  onFiles($("donor-files"), $("donor-panel"), takeDonors);
  $("other-face").onclick = () => forTarget(async () => setTarget(await picked(history.state.target)));
  $("reset-parts").onclick = () => history.commit({ parts: {} });
  $("reset-shape").onclick = () => history.commit({ strengths: {} });
  $("shape-panel").hidden = !attributes.length;
  const examples = hasExamples ? EXAMPLES : [];
  $("target-examples").append(...examples.map((name) => exampleButton(name, () => take([exampleFile(name)]))));

  return {
    history,
    take,
    accept,
    async start() {
      if (hasExamples) {
        take([exampleFile(EXAMPLES[0])]);
        await takeDonors(FIRST_DONORS.map(exampleFile));
      }
      history.begin();
    },
    output: "edited.png",
    async ask(path) {
      if (!history.state.target) throw new Error("Choose a target first.");
      return askParts(path, history.state);
    },
    commandFiles: () => facesOf({ ...history.state, parts: taken(([, own]) => own.share) }).map((face) => face.name),
    keptFiles: ({ target, donors }) => [target, ...donors].map((face) => face?.name),
  };
}
