"""HTTP, REST, GraphQL and static files. No transport depends on a game or a store."""
