// Reads what src/output/page/pack.h writes.

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

export const unzigzag = (value: number): number => (value % 2 ? -(value + 1) / 2 : value / 2);

export class Pack {
  private at = 0;
  private readonly view: DataView;

  constructor(private readonly bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  count(): number {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    if (this.at > this.bytes.length) throw new Error("The report's data ends too early.");
    return value;
  }

  integer(): number {
    return unzigzag(this.count());
  }

  flag(): boolean {
    return this.count() !== 0;
  }

  real(): number {
    return this.view.getFloat64((this.at += 8) - 8, true);
  }

  text(): string {
    const size = this.count();
    return size ? utf8.decode(this.bytes.subarray(this.at, (this.at += size))) : "";
  }

  /** A count, and then that many items. */
  list<T>(item: (index: number) => T): T[] {
    return Array.from({ length: this.count() }, (_, index) => item(index));
  }

  /** The index in `glossary` of a text that is written out only where it is first used. */
  term(glossary: string[]): number {
    return (this.count() || glossary.push(this.text())) - 1;
  }
}

export async function unpack(gzip: Blob): Promise<Pack> {
  const plain = new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip")));
  return new Pack(new Uint8Array(await plain.arrayBuffer()));
}
