from hypothesis import HealthCheck, settings

# Seeded, so that a run repeats; no deadline, because no test depends on the machine's speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
