extends Resource
## A trained policy, written by `worldbridge godot export`. Give it to an RLAgent's `policy`.
##
## It keeps nothing from one decision to the next, so any number of agents can share one.

const _Actions = preload("actions.gd")
const _Fit = preload("fit.gd")
const _Layer = preload("layer.gd")
const _Observations = preload("observations.gd")

const FORMAT = 2

## The game's seconds between decisions, as in training. 0 leaves it to the RLEnvironment.
@export var interval := 0.0
@export var format := 0
## Base64 of the layout as JSON, the observations' normalisation, and then each layer's weights.
@export var data := ""

var _observations = null
var _layers := []
var _actions = null


## Why the policy cannot drive an agent with these spaces, or "" if it can.
func fit_error(observation_space: Dictionary, action_space: Dictionary) -> String:
	if format < 1 or format > FORMAT:
		var text := "it is in format %d, and this addon reads up to %d. Install the addon again."
		return text % [format, FORMAT]
	if _observations == null:
		_unpack()
	return _Fit.error(_observations.leaves, _actions.leaves, observation_space, action_space)


## The action that Python gives for this observation when it acts deterministically.
func decide(observation):
	if _observations == null:
		_unpack()
	var values = _Layer.pack(_observations.to_inputs(observation))
	for layer in _layers:
		values = layer.forward(values)
	return _actions.from_outputs(_Layer.unpack(values))


func _unpack() -> void:
	var numbers := StreamPeerBuffer.new()
	numbers.data_array = Marshalls.base64_to_raw(data)
	var layout: Dictionary = JSON.parse_string(numbers.get_utf8_string())
	_observations = _Observations.new(layout["observations"], numbers)
	for layer in layout["layers"]:
		_layers.append(_Layer.new(layer, numbers))
	_actions = _Actions.new(layout["actions"])
