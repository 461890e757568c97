// Runs the tests that tests/web/test_page.py asks for, a line of JSON each way, in one browser.
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { launch, Session, tests } from "./harness";
import { sweep } from "./sweep";

const [browserName, program, reference, inputs] = process.argv.slice(2);
const browser = await launch(browserName);
for await (const line of createInterface(process.stdin)) {
  const asked = JSON.parse(line) as { test?: string; subject?: string; sweep?: string; views?: string[] };
  const session = new Session(browser, program, reference);
  const input = (name: string) => resolve(inputs, name);
  let failure = "";
  try {
    try {
      if (asked.subject) await import(`./${asked.subject}.test.ts`);
      if (asked.sweep) await sweep(session, input(asked.sweep), asked.views ?? []);
      else await (tests.get(asked.test ?? "") ?? assert.fail("there is no such test"))(session, input);
      assert.deepEqual(session.faults, []);
    } finally {
      await session.close();
    }
  } catch (error) {
    failure = [error instanceof Error ? error.stack : String(error), ...session.faults].join("\n");
  }
  console.log(JSON.stringify(failure));
}
await browser.close();
