@icon("icons/world.svg")
class_name RLEnvWorld
extends Node
## All that an agent can interact with. Extend it and define:
## [codeblock]
## func get_data(observation_request, storage)
## func reset(arguments = null)  # optional
## func configure(parameters: Dictionary)  # optional: takes a regime in place
## func get_parameters() -> Dictionary  # optional, with configure: the starting values
## func check_parameters(parameters: Dictionary) -> String  # optional: what is wrong, or ""
## [/codeblock]
## Its exported variables are a regime's parameters. Without `configure`, a change builds the scene
## again with the new values, so that `_ready` sees them too.


## Starts the world again. [param arguments] is Gymnasium's `options`.
func reset(_arguments = null):
	pass
