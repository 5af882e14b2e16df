// The runs of a report, each with a time slider. In the report, this follows plan.js.

const { room, runs } = JSON.parse(document.getElementById("data").textContent);

function posesAt({ times, tracks }, time) {
  const later = times.findIndex((each) => each > time);
  if (later < 1) return tracks.map((track) => track.at(-1));
  const share = (time - times[later - 1]) / (times[later] - times[later - 1]);
  return tracks.map((track) => {
    const [from, to] = [track[later - 1], track[later]];
    return from && to && from.map((value, axis) => value + share * (to[axis] - value));
  });
}

document.querySelectorAll(".playback").forEach((figure, number) => {
  const run = runs[number];
  const [box, button, slider, clock] = figure.querySelectorAll(".picture, button, input, output");
  box.style.aspectRatio = room.size.join("/");
  const plan = new Plan(box, room, ["starts", "trails", "places", "objects"]);
  const trails = run.tracks.map((track) => track.filter(Boolean));
  plan.objects("starts", posesAt(run, 0));
  plan.lines("trails", trails, (index) => index);
  plan.objects("places", run.missed, () => "missed");

  const end = run.times.at(-1);
  let frame = 0;
  function show(time) {
    slider.value = time;
    clock.textContent = `${time.toFixed(1)} of ${end.toFixed(1)} s`;
    plan.objects("objects", posesAt(run, time));
  }
  function pause() {
    cancelAnimationFrame(frame);
    [frame, button.textContent] = [0, "Play"];
  }
  function play() {
    const from = slider.valueAsNumber < end - 0.05 ? slider.valueAsNumber : 0;
    const began = performance.now();
    button.textContent = "Pause";
    (function advance() {
      const time = Math.min(from + (performance.now() - began) / 1000, end);
      show(time);
      if (time < end) frame = requestAnimationFrame(advance);
      else pause();
    })();
  }
  slider.max = end;
  slider.oninput = () => (pause(), show(slider.valueAsNumber));
  button.onclick = () => (frame ? pause() : play());
  show(end);
});
