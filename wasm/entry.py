"""The component's exports. This module's top level runs once, in the build, and is snapshotted."""

import wit_world
from guest import image

image.prepare()

from guest import jobs  # noqa: E402

jobs.warm()
image.seal()


class WitWorld(wit_world.WitWorld):
    def boot(self) -> None:
        jobs.boot()

    def run(self) -> str:
        return jobs.run()
