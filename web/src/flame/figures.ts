// The figures of a box in words, and its change as a colour. What they are of depends on how the tree was turned.
import { share, shortName, signed } from "../format";
import type { Tip } from "../ui/tip";
import type { Profile } from "./profile";
import type { Tree } from "./tree";

export type Turn = "down" | "inverted" | "callers" | "callees";

/** A profile's tree as one graph draws it. */
export interface Drawn {
  profile: Profile;
  tree: Tree;
  turn: Turn;
  /** Whether a comparison is of shares, rather than of amounts. */
  byShare: boolean;
}

/** Of the whole profile, however the tree is turned. */
const shareOf = ({ profile }: Drawn, layer: number, amount: number) =>
  amount / profile.tree.layers[layer].total[0] || 0;

function amountText(drawn: Drawn, layer: number, amount: number): string {
  const { format } = drawn.profile.compared?.[layer - 1] ?? drawn.profile.extent;
  return `${format(amount)} · ${share(shareOf(drawn, layer, amount))}`;
}

/** The node's figure before and after, as it is compared. */
function pairOf(drawn: Drawn, node: number): number[] {
  return [1, 2].map((layer) => {
    const amount = drawn.tree.layers[layer].total[node];
    return drawn.byShare ? shareOf(drawn, layer, amount) : amount;
  });
}

/** From -1 to 1. */
export function changeOf(drawn: Drawn, node: number): number {
  const [before, after] = pairOf(drawn, node);
  return (after - before) / Math.max(before, after) || 0;
}

function changeRow(drawn: Drawn, node: number): [string, string] {
  const [before, after] = pairOf(drawn, node);
  const change = after - before;
  if (drawn.byShare) return ["Change of share", `${signed((change * 100).toFixed(1), change)} points`];
  const relative = before ? ` (${signed(share(change / before), change)})` : "";
  return ["Change", signed(drawn.profile.extent.format(change), change) + relative];
}

/** A caller's box has the figures of the function that it leads to. */
export function titleOf({ tree, turn }: Drawn, node: number, shorten = (name: string) => name): string {
  const start = turn === "callers" ? 0 : turn === "inverted" ? tree.find(tree.pathTo(node).slice(0, 1)) : node;
  return start === node
    ? shorten(tree.names[node])
    : `${shortName(tree.names[start])}, called through ${shorten(tree.names[node])}`;
}

/** In one line. */
export function summaryOf(drawn: Drawn, node: number): string {
  const { profile, tree, turn } = drawn;
  const kind = turn === "inverted" && node ? "self " : "";
  if (!profile.compared) return kind + amountText(drawn, 0, tree.total[node]);
  const [before, after] = profile.compared.map(
    ({ label, format }, i) => `${label} ${format(tree.layers[i + 1].total[node])}`,
  );
  return `${kind}${before} → ${after} · ${changeRow(drawn, node)[1]}`;
}

function ownRows(drawn: Drawn, node: number): [string, string][] {
  const { profile, tree, turn } = drawn;
  const row = (label: string, amount: number): [string, string] => [label, amountText(drawn, 0, amount)];
  if (turn !== "inverted") return [row("Total", tree.total[node]), row("Self", tree.self[node])];
  if (!node) return [row("Total", tree.total[0])];
  if (tree.parents[node]) return [row("Self", tree.self[node])];
  const calls = profile.tree.outermost((name) => name === tree.names[node]);
  const total = calls.reduce((sum, call) => sum + profile.tree.total[call], 0);
  return [row("Total", total), row("Self", tree.self[node])];
}

export function tipOf(drawn: Drawn, node: number): Tip {
  const { profile, tree, turn } = drawn;
  const title = titleOf(drawn, node);
  if (!profile.compared) return { title, rows: ownRows(drawn, node) };
  const rows = profile.compared.map(({ label }, i): [string, string] => [
    label,
    amountText(drawn, i + 1, tree.layers[i + 1].total[node]),
  ]);
  const hint = turn === "inverted" && node ? "Self, without its callees" : "Total, with its callees";
  return { title, rows: [...rows, changeRow(drawn, node)], hint };
}
