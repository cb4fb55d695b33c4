// Unpack the page's data, and give it to a player.
connectTheme();
const packed = Uint8Array.from(atob($("data").textContent), (c) => c.charCodeAt(0));
const unpacked = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
new Response(unpacked).json().then((data) => {
  const player = new Player(document.querySelector("main"), data);
  connectControls(player);
  connectAddress(player);
  connectPrinting(player);
  window.player = player;
});
