"""The service's endpoints and schema, for the built-in games."""

from rollproof.registry.rulebook import BUILT_IN
from rollproof_service.api.endpoints import build_endpoints
from rollproof_service.transports.graphql.schema.builder import build_schema

ENDPOINTS, SCHEMA = build_endpoints(BUILT_IN), build_schema(BUILT_IN)
