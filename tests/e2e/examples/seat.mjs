// The VTT example's seat, driven by a test: orders come in and events go out, one JSON a line.

import { createInterface } from "node:readline";

import { Client } from "../../../clients/js/src/index.js";
import { chatMessage } from "../../../examples/vtt/dist/foundry.js";

const { url, apiKey, id, token, after = -1 } = JSON.parse(process.argv[2]);

const tell = (event) => console.log(JSON.stringify(event));
const failed = (error) => tell({ failed: error.code ?? error.check });
const onEntry = (entry) => tell({ chat: chatMessage(entry) });
const joined = new Client(url, { apiKey }).joinSession(id, token, { after, onEntry });
joined.catch(() => {}); // Each order reports it.

for await (const line of createInterface({ input: process.stdin })) {
  const [order, input] = JSON.parse(line);
  const done = (payload) => tell(order === "follow" ? { ended: true } : { payload });
  joined.then((session) => session[order](input)).then(done, failed);
}
