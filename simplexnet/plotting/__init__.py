"""Pictures of complexes, maps, networks and forecasts."""
