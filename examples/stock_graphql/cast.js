import { Client, fetchExchange, gql } from "@urql/core";

const [url = "http://127.0.0.1:8000"] = process.argv.slice(2);
const client = new Client({ url: `${url}/graphql`, exchanges: [fetchExchange] });

const CAST = gql`
  mutation ($input: CastInput!, $requestId: String!) {
    resolveCast(input: $input, requestId: $requestId) {
      summary
      errors {
        code
        message
      }
    }
  }
`;

for (const cost of [3, 19]) {
  // To retry, send the same id again: it gets the same dice.
  const variables = { input: { caster: { die: "D8" }, cost }, requestId: crypto.randomUUID() };
  const { data, error } = await client.mutation(CAST, variables);
  if (error) throw error;
  // The rules refuse in the payload, and not with a GraphQL error.
  const { summary, errors } = data.resolveCast;
  console.log(summary ?? `Refused, ${errors[0].code}: ${errors[0].message}`);
}
