"use strict";
const PAGE = 5;
const GRADES = ["wrong", "partly", "right"];

// Text reaches the page only through `append`, which never reads it as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function answerOf(question, trial) {
  const [text, grade] = question.answers[question.given[trial]];
  return { text: text === null ? "(not asked)" : text || "(no answer)", grade: GRADES[grade] };
}

function side(entry, trial) {
  const text = element("p", "");
  entry.sentences.forEach((sentence, number) => {
    const asked = entry.questions.filter((question) => question.position === number + 1);
    const grades = [...new Set(asked.map((question) => answerOf(question, trial).grade))];
    text.append(element("span", grades.length > 1 ? "partly" : grades[0] || "", sentence), " ");
  });
  const list = element("ul", "");
  for (const question of entry.questions) {
    const answer = answerOf(question, trial);
    const place = question.position ? `Sentence ${question.position}` : "No sentence";
    const gold = answer.grade === "right" ? "" : ` (should be: ${question.gold || "no answer"})`;
    list.append(element("li", "", `${place}: ${question.text} `, element("span", answer.grade, answer.text), gold));
  }
  return element("div", "", text, list);
}

for (const viewer of document.querySelectorAll(".viewer")) {
  const data = JSON.parse(viewer.querySelector("script").textContent);
  const control = (name) => viewer.querySelector(`[name=${name}]`);
  let first = 0;

  function draw() {
    const trials = [control("left").selectedIndex, control("right").selectedIndex];
    const wanted = control("find").value.toLowerCase();
    const differs = (question) => answerOf(question, trials[0]).grade !== answerOf(question, trials[1]).grade;
    const found = data.documents
      .filter((entry) => [entry.title, ...entry.sentences].join(" ").toLowerCase().includes(wanted))
      .filter((entry) => !control("differing").checked || entry.questions.some(differs));
    const shown = found.slice(first, first + PAGE);
    viewer.querySelector(".documents").replaceChildren(
      ...shown.flatMap((entry) => [
        element("h3", "", entry.title),
        element("div", "pair", ...trials.map((trial) => side(entry, trial))),
      ]),
    );
    viewer.querySelector("[role=status]").textContent = shown.length
      ? `${first + 1} to ${first + shown.length} of ${found.length}`
      : "No document matches.";
    control("previous").disabled = first === 0;
    control("next").disabled = first + PAGE >= found.length;
  }

  for (const name of ["left", "right"]) {
    control(name).append(...data.trials.map((label) => new Option(label)));
    control(name).selectedIndex = data[name];
  }
  for (const [name, move] of [["previous", -PAGE], ["next", PAGE]]) {
    control(name).addEventListener("click", () => {
      first += move;
      draw();
    });
  }
  viewer.addEventListener("input", (event) => {
    if (event.target.tagName !== "SELECT" || control("differing").checked) first = 0;
    draw();
  });
  draw();
}
