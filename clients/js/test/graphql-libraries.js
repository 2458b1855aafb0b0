// Apollo and urql: their caches with and without this package's settings, and their links.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { test } from "node:test";

import { ApolloClient, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { BatchHttpLink } from "@apollo/client/link/batch-http";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import * as urql from "@urql/core";
import { cacheExchange } from "@urql/exchange-graphcache";
import { persistedExchange } from "@urql/exchange-persisted";
import { apolloCache, urqlCache } from "rollproof-client/caches";

import { createClient, parameters } from "./helpers.js";

const url = `${parameters.url}/graphql`;
const STATE_QUERY = gql`
  query ($id: ID!) {
    session(id: $id) {
      id
      me {
        role
      }
      characters {
        id
        caster {
          die
        }
      }
    }
  }
`;
const NAMES_QUERY = gql`
  query ($id: ID!) {
    session(id: $id) {
      id
      me {
        name
      }
      characters {
        id
        name
      }
    }
  }
`;
const HISTORY_QUERY = gql`
  query ($id: ID!) {
    session(id: $id) {
      id
      entries(first: 1) {
        characters {
          id
          caster {
            die
          }
        }
      }
    }
  }
`;

const buildHeaders = ({ token }) => ({ Authorization: `Bearer ${token}` });
const openSessionWithDie = (die) =>
  createClient().openSession({ characters: [{ id: "mira", caster: { die } }] });

/** Each returns a function that reads Mira's die, from the server or from the cache alone. */
const READER_FACTORIES = {
  Apollo(usesSettings) {
    const cache = new InMemoryCache(usesSettings ? apolloCache : {});
    const apollo = new ApolloClient({ cache, link: new HttpLink({ uri: url }) });
    return async (query, session, fetchPolicy) => {
      const context = { headers: buildHeaders(session) };
      const { data } = await apollo.query({
        query,
        variables: { id: session.id },
        context,
        fetchPolicy,
      });
      return data.session.characters?.[0].caster?.die;
    };
  },
  urql(usesSettings) {
    const cache = cacheExchange(usesSettings ? urqlCache : { logger() {} });
    const urqlClient = new urql.Client({ url, exchanges: [cache, urql.fetchExchange] });
    return async (query, session, requestPolicy) => {
      const context = { requestPolicy, fetchOptions: { headers: buildHeaders(session) } };
      const { data } = await urqlClient.query(query, { id: session.id }, context);
      return data.session.characters?.[0].caster?.die;
    };
  },
};

for (const [name, createReader] of Object.entries(READER_FACTORIES)) {
  for (const usesSettings of [true, false]) {
    const expectation = usesSettings ? "with the cache settings does not" : "by default does";

    test(`${name} ${expectation} mix up two sessions`, async () => {
      const [readDie, first, second] = [
        createReader(usesSettings),
        await openSessionWithDie("D4"),
        await openSessionWithDie("D12"),
      ];
      for (const session of [first, second]) await readDie(STATE_QUERY, session, "network-only");
      assert.equal(await readDie(STATE_QUERY, first, "cache-only"), usesSettings ? "D4" : "D12");
    });

    test(`${name} ${expectation} roll the state back`, async () => {
      const [readDie, session] = [createReader(usesSettings), await openSessionWithDie("D4")];
      await session.setCharacter({ id: "mira", caster: { die: "D12" } });
      for (const query of [STATE_QUERY, HISTORY_QUERY])
        await readDie(query, session, "network-only");
      assert.equal(await readDie(STATE_QUERY, session, "cache-only"), usesSettings ? "D12" : "D4");
    });
  }

  test(`${name} merges the fields of two queries`, async () => {
    const [readDie, session] = [createReader(true), await openSessionWithDie("D4")];
    for (const query of [STATE_QUERY, NAMES_QUERY]) await readDie(query, session, "network-only");
    assert.equal(await readDie(STATE_QUERY, session, "cache-only"), "D4");
  });
}

/** Return a list, and a `fetch` that records there each request's method and form or batch size. */
function createRecordingFetch() {
  const requests = [];
  const recordingFetch = (address, request) => {
    const body = request.body
      ? JSON.parse(request.body)
      : Object.fromEntries(new URL(address).searchParams);
    requests.push(
      Array.isArray(body) ? body.length : `${request.method} ${body.query ? "text" : "hash"}`,
    );
    return fetch(address, request);
  };
  return [requests, recordingFetch];
}

const buildUniqueQuery = () =>
  gql(`query Q${randomUUID().replaceAll("-", "")} { newCaster { die } }`);
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

for (const method of ["POST", "GET"]) {
  test(`Apollo's persisted queries, by ${method}`, async () => {
    const [[requests, fetch], query] = [createRecordingFetch(), buildUniqueQuery()];
    const persisted = new PersistedQueryLink({ sha256, useGETForHashedQueries: method === "GET" });
    const link = persisted.concat(new HttpLink({ uri: url, fetch }));
    const apollo = new ApolloClient({ cache: new InMemoryCache(apolloCache), link });
    for (let round = 0; round < 2; round++) {
      const { data } = await apollo.query({ query, fetchPolicy: "no-cache" });
      assert.equal(data.newCaster.die, "D6");
    }
    assert.deepEqual(requests, [`${method} hash`, "POST text", `${method} hash`]);
  });

  test(`urql's persisted queries, by ${method}`, async () => {
    const [[requests, fetch], query] = [createRecordingFetch(), buildUniqueQuery()];
    const persisted = persistedExchange({ preferGetForPersistedQueries: method === "GET" });
    const exchanges = [persisted, urql.fetchExchange];
    const urqlClient = new urql.Client({ url, fetch, exchanges, preferGetMethod: false });
    for (let round = 0; round < 2; round++) {
      assert.equal((await urqlClient.query(query, {})).data.newCaster.die, "D6");
    }
    assert.deepEqual(
      requests.map((request) => request.split(" ")[1]),
      ["hash", "text", "hash"],
    );
    assert.equal(requests[0], `${method} hash`);
  });
}

test("Apollo's batch isolates a rejection", async () => {
  const [requests, fetch] = createRecordingFetch();
  const link = new BatchHttpLink({ uri: url, fetch, batchInterval: 200 });
  const apollo = new ApolloClient({ cache: new InMemoryCache(apolloCache), link });
  const query = gql`
    query ($points: Int) {
      newCaster(powerPoints: $points) {
        die
      }
    }
  `;
  const mutation = gql`
    mutation {
      rollDice(input: { notation: "1d6" }) {
        ... on Payload {
          summary
        }
      }
    }
  `;
  const [caster, rejected, roll] = await Promise.allSettled([
    apollo.query({ query, variables: { points: 15 } }),
    apollo.query({ query, variables: { points: -1 } }),
    apollo.mutate({ mutation }),
  ]);
  assert.equal(caster.value.data.newCaster.die, "D8");
  assert.equal(rejected.reason.errors[0].extensions.reason, "INVALID_INPUT");
  assert.match(roll.value.data.rollDice.summary, /^Rolled 1d6/);
  assert.deepEqual(requests, [3]);
});
