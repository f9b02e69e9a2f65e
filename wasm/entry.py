"""The component's exports. The top level runs once, in the build, and is then snapshotted."""

import wit_world
from guest import snapshot

snapshot.prepare()

from guest import calls, debugger, files, jobs, line_tracker, loop, unsupported  # noqa: E402
from guest.warmup import run_sample_job  # noqa: E402

for module in (unsupported, calls, loop, files, debugger, line_tracker):
    module.install()
if snapshot.has_native_packages():
    from guest import native

    native.install()
for _ in range(20):  # CPython specialises code that has run often.
    run_sample_job(jobs.run)
snapshot.seal()


class WitWorld(wit_world.WitWorld):
    boot = staticmethod(jobs.boot)
    warm_up = staticmethod(jobs.warm_up)
    run = staticmethod(jobs.run)
