"""What one run is to do. Nodes receive it as parameters, and the recording keeps it."""

import json
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from freemovr.animal import Animal
from freemovr.experiment.base import Experiment
from freemovr.observations import SIMULATED_CLOCK, WALL_CLOCK
from freemovr.plugins import Plugins, plugin_name
from freemovr.settings import ExistingPath, Name, Positive, Settings, validate


class Choice(Settings):
    """A plugin by name, with its parameters as JSON values."""

    name: Name
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, plugin: Settings) -> Self:
        return cls(name=plugin_name(type(plugin)), settings=json.loads(plugin.model_dump_json()))


class Link(Settings):
    """Rigs that share a schedule, and show their animals to each other."""

    name: str
    """This rig's."""
    rigs: dict[Annotated[str, Field(pattern=r"^\w{1,32}$")], str | None]
    """Each one's ADDRESS:PORT, this rig's too. None in a simulation."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len(self.rigs) < 2:
            raise ValueError("give --link NAME=ADDRESS:PORT for every rig, this one too")
        if self.name not in self.rigs:
            raise ValueError(f"say with --as which rig this is: {' or '.join(self.rigs)}")
        addresses = [self.address_of(name) for name, text in self.rigs.items() if text is not None]
        if len(set(addresses)) < len(addresses):
            raise ValueError("two rigs have one address and port. Give each its own")
        return self

    @property
    def leader(self) -> str:
        return min(self.rigs)

    @property
    def others(self) -> list[str]:
        return sorted(set(self.rigs) - {self.name})

    def address_of(self, name: str) -> tuple[str, int]:
        host, _, port = (self.rigs[name] or "").partition(":")
        with suppress(ValueError):
            address = IPv4Address(host)
            if 0 < int(port) < 2**16 and not (address.is_unspecified or address.is_multicast):
                return host, int(port)
        raise ValueError(f"give rig {name} one computer's address and a port, as in 10.0.0.2:7400")


class Plan(Settings):
    rig: ExistingPath
    experiment: Choice
    condition: str | None = None
    """Run this one alone."""
    plugins: tuple[ExistingPath, ...] = ()
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    seconds: Positive | None = None
    """None runs until the experiment has finished, or is stopped."""
    animal: Choice | None = None
    """Given, the animal and the cameras are simulated."""
    subject: dict[str, str] = {}
    """What the user says of the real animal: species, genotype, age..."""
    link: Link | None = None

    @property
    def clock(self) -> str:
        return SIMULATED_CLOCK if self.animal else WALL_CLOCK

    def make_experiment(self, plugins: Plugins) -> Experiment:
        name = self.experiment.name
        return validate(plugins.find(Experiment, name), self.experiment.settings, name)

    def make_animal(self, plugins: Plugins) -> Animal:
        assert self.animal, "only a simulated run has an Animal plugin"
        name = self.animal.name
        return validate(plugins.find(Animal, name), self.animal.settings, name)  # type: ignore[type-abstract]
