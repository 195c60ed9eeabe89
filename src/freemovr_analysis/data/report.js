for (const player of document.querySelectorAll(".player")) {
  const steps = player.querySelectorAll(".step");
  const [button, slider, caption] = player.querySelector(".controls").children;
  let timer = null;

  const show = (index) => {
    steps.forEach((step, place) => (step.hidden = place !== index));
    slider.value = index;
    caption.textContent = steps[index].dataset.caption;
  };
  const play = (on) => {
    clearInterval(timer);
    const advance = () => show((slider.valueAsNumber + 1) % steps.length);
    timer = on ? setInterval(advance, 1000 * player.dataset.stepS) : null;
    button.textContent = on ? "Pause" : "Play";
  };

  button.addEventListener("click", () => play(timer === null));
  slider.addEventListener("input", () => {
    play(false);
    show(slider.valueAsNumber);
  });
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}

// For browsers whose style sheets cannot unfold them.
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
