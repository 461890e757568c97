// Call trees, and the ways to turn them. Nothing here recurses, as stacks have any depth.
import type { Table } from "../data/table";

/** Turning a tree follows no stack further than this. */
const DEEPEST_TURNED = 400;

/** A figure for each node: that of the function itself, and that with its callees. */
export interface Weights {
  self: number[];
  total: number[];
}

/** Node 0 is the root, and a parent comes before its children. */
export class Tree {
  readonly parents = [0];
  readonly names: string[];
  readonly children: (Map<string, number> | undefined)[] = [undefined];
  /** The first gives the widths. Two profiles that are compared have one more each, which need not add up. */
  readonly layers: Weights[];
  readonly self: number[];
  readonly total: number[];

  constructor(root: string, layerCount = 1) {
    this.names = [root];
    this.layers = Array.from({ length: layerCount }, () => ({ self: [0], total: [0] }));
    ({ self: this.self, total: this.total } = this.layers[0]);
  }

  child(parent: number, name: string): number {
    const known = (this.children[parent] ??= new Map<string, number>());
    let node = known.get(name);
    if (node === undefined) {
      known.set(name, (node = this.names.length));
      this.parents.push(parent);
      this.names.push(name);
      for (const { self, total } of this.layers) self[node] = total[node] = 0;
      this.children.push(undefined);
    }
    return node;
  }

  /** Adds the rows of a table that has a column `path`. */
  add(table: Table, weight: string, into: number[]): void {
    const nodes = [0];
    for (let path = 1; path < table.paths.parents.length; path++)
      nodes.push(this.child(nodes[table.paths.parents[path]], table.leafName(path)));
    const [paths, weights] = [table.column("path"), table.column(weight)];
    for (let row = 0; paths && weights && row < table.rowCount; row++)
      if (weights.cells[row] > 0) {
        const node = nodes[paths.cells[row] || 0];
        into[node] = (into[node] || 0) + weights.cells[row];
      }
  }

  /** Sets the totals, once all is added. */
  sum(): this {
    for (const { self, total } of this.layers) {
      for (let node = this.names.length - 1; node >= 0; node--) {
        total[node] += self[node];
        if (node) total[this.parents[node]] += total[node];
      }
    }
    return this;
  }

  /** Those with any weight, the heaviest first. */
  childrenOf(node: number): number[] {
    const children = [...(this.children[node]?.values() ?? [])].filter((child) => this.total[child] > 0);
    return children.sort((a, b) => this.total[b] - this.total[a]);
  }

  pathTo(node: number): string[] {
    const names = [];
    for (; node; node = this.parents[node]) names.push(this.names[node]);
    return names.reverse();
  }

  /** The node at the end of the names, or as far as they lead. */
  find(names: string[]): number {
    let node = 0;
    for (const name of names) {
      const child = this.children[node]?.get(name);
      if (child === undefined || !this.total[child]) break;
      node = child;
    }
    return node;
  }

  /** The nodes that pass the test and lie below none that does, so that their totals add up. */
  outermost(test: (name: string) => boolean): number[] {
    const within = new Uint8Array(this.names.length);
    const found = [];
    for (let node = 1; node < this.names.length; node++) {
      within[node] = within[this.parents[node]];
      if (!within[node] && test(this.names[node])) within[node] = +(found.push(node) > 0);
    }
    return found;
  }
}

/** Adds a function's figures, one for each layer, to the root of `to` and to the stack from `node` up. */
function addUpwards(to: Tree, from: Tree, node: number, selves: number[], totals: number[]) {
  let at = 0;
  for (let depth = 0; depth <= DEEPEST_TURNED; depth++, node = from.parents[node]) {
    for (let layer = 0; layer < selves.length; layer++) {
      to.layers[layer].self[at] += selves[layer];
      to.layers[layer].total[at] += totals[layer];
    }
    if (!node) break;
    at = to.child(at, from.names[node]);
  }
}

/** Where time is spent first, and then who called that. Every figure is the self weight of the topmost function. */
export function inverted(tree: Tree): Tree {
  const turned = new Tree(tree.names[0], tree.layers.length);
  for (let node = 0; node < tree.names.length; node++) {
    const selves = tree.layers.map(({ self }) => self[node]);
    if (selves.some(Boolean)) addUpwards(turned, tree, node, selves, selves);
  }
  turned.layers.forEach(({ total }, layer) => (total[0] = tree.layers[layer].total[0]));
  return turned;
}

/** Every figure is that of the function, when it is called by way of the node. */
export function callers(tree: Tree, name: string): Tree {
  const turned = new Tree(name, tree.layers.length);
  // A call of the function within itself counts for the outermost one.
  const outermost = new Int32Array(tree.names.length);
  const selves = new Map<number, number[]>();
  for (let node = 1; node < tree.names.length; node++) {
    outermost[node] = outermost[tree.parents[node]];
    if (tree.names[node] !== name) continue;
    const known = selves.get((outermost[node] ||= node));
    selves.set(
      outermost[node],
      tree.layers.map(({ self }, layer) => self[node] + (known?.[layer] ?? 0)),
    );
  }
  for (const [node, own] of selves) {
    const totals = tree.layers.map(({ total }) => total[node]);
    addUpwards(turned, tree, tree.parents[node], own, totals);
  }
  return turned;
}

export function callees(tree: Tree, name: string): Tree {
  const merged = new Tree(name, tree.layers.length);
  const places = new Int32Array(tree.names.length).fill(-1);
  for (let node = 1; node < tree.names.length; node++) {
    const above = places[tree.parents[node]];
    if (above < 0 && tree.names[node] !== name) continue;
    places[node] = above < 0 ? 0 : merged.child(above, tree.names[node]);
    tree.layers.forEach(({ self, total }, layer) => {
      merged.layers[layer].self[places[node]] += self[node];
      merged.layers[layer].total[places[node]] += total[node];
    });
  }
  return merged;
}

export interface Box {
  node: number;
  depth: number;
  x: number;
  width: number;
}

/** The boxes that are wide enough to see, with `zoomed` across the whole width and its nearest callers above it. */
export function layOut(tree: Tree, zoomed: number, width: number, mostDepth: number): Box[] {
  const above = [zoomed];
  while (above[0] && above.length < 6) above.unshift(tree.parents[above[0]]);
  above[0] = 0;
  const boxes = above.map((node, depth) => ({ node, depth, x: 0, width }));
  const scale = width / (tree.total[zoomed] || 1);
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    const { node, depth } = boxes[next];
    let { x } = boxes[next];
    for (const child of depth + 1 < mostDepth ? tree.childrenOf(node) : []) {
      const wide = tree.total[child] * scale;
      if (wide < 0.4) break;
      boxes.push({ node: child, depth: depth + 1, x, width: wide });
      x += wide;
    }
  }
  return boxes;
}
