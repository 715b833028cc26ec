// The network's page: what is drawn again when each control changes.

import { colourScale } from "../shared/colours.js";
import { DATA } from "../shared/data.js";
import { byId, oncePerFrame } from "../shared/elements.js";
import { keepDrawn } from "../shared/theme.js";
import { drawAccuracy } from "./accuracy.js";
import { Atlas } from "./atlas.js";
import { listChanges } from "./changes.js";
import { colourLinks, showKey } from "./colouring.js";
import { drawDaily } from "./daily.js";
import { showDetails } from "./details.js";
import { ZOOM_STEP } from "./gestures.js";
import { drawHistogram } from "./histogram.js";
import { EVERY_LINK, linksAt, SEEN_LINKS } from "./links.js";
import { chosenMeasure, scaleOf, shownLinks } from "./measures.js";
import { chosenMoment, describeMoment, followMoment, SLOTS } from "./moments.js";
import { listRoute, ROUTE, showEta } from "./route.js";
import { followSearch } from "./search.js";
import { deselect, onSelection, SELECTION } from "./selection.js";
import { listLinks } from "./table.js";

const atlas = DATA.geometry && new Atlas(byId("atlas"));

function describeSelection() {
  showDetails(chosenMoment());
  if (SLOTS.length) drawDaily(chosenMoment());
}

function drawLinks() {
  const [measure, moment, links] = [chosenMeasure(), chosenMoment(), shownLinks()];
  const scale = colourScale(scaleOf(measure));
  const values = links.map((link) => measure.of(link, moment));
  describeMoment();
  if (ROUTE) showEta(moment);
  describeSelection();
  drawHistogram(values, scale, measure);
  if (!atlas) return;
  const colouring = colourLinks(links, values, scale, moment);
  showKey(colouring, values, scale, measure.unit);
  atlas.draw(colouring);
}

function showSelection(isVisit) {
  describeSelection();
  if (isVisit) atlas?.frame(SELECTION.links);
  atlas?.draw();
  if (!SELECTION.links.length) return;
  byId("details").scrollIntoView({ block: "nearest" });
  byId("atlas")?.scrollIntoView({ block: "nearest" }); // if both do not fit, the map wins
}

function closeDetails() {
  if (byId("details").contains(document.activeElement)) (byId("atlas") ?? byId("search")).focus();
  deselect();
}

function onKey(event) {
  if (event.key === "Escape" && SELECTION.links.length) closeDetails();
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  }
}

function followMapButtons() {
  const show = (links) => {
    atlas.frame(links);
    atlas.draw();
  };
  const routeLinks = ROUTE && (ROUTE.links.length ? ROUTE.links : linksAt(ROUTE.nodes[0]));
  byId("closer").addEventListener("click", () => atlas.zoom(ZOOM_STEP));
  byId("farther").addEventListener("click", () => atlas.zoom(1 / ZOOM_STEP));
  byId("whole").addEventListener("click", () => show(EVERY_LINK));
  byId("whole-route")?.addEventListener("click", () => show(routeLinks));
  atlas.frame(routeLinks ?? SEEN_LINKS);
}

for (const id of ["measure", "unseen"]) byId(id).addEventListener("change", drawLinks);
for (const id of ["unseen", "order"]) byId(id).addEventListener("change", listLinks);
byId("close").addEventListener("click", closeDetails);
addEventListener("keydown", onKey);
followMoment(oncePerFrame(drawLinks), listLinks);
followSearch(listLinks);
onSelection(showSelection);
if (atlas) followMapButtons();
if (ROUTE) listRoute();
listChanges();
listLinks();
keepDrawn(() => {
  drawLinks();
  if (DATA.tested) drawAccuracy(DATA.tested);
});
