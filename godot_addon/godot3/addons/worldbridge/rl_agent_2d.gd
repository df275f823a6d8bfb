class_name RLAgent2D
extends Node2D
## An RLAgent with a 2D transform. scripts/port-addon writes this from that.

const _AgentSlot = preload("scene/agent_slot.gd")
const _Spaces = preload("scene/spaces.gd")

## Who acts. With no trainer, "Trainer" falls back on the policy, and then on the game's input.
export(int, "Trainer", "Policy", "Input") var control := 0
## A trained policy, written by `worldbridge godot export`.
export var policy: Resource

## The actions of the game's Input Map that the agent presses.
export var input_actions: PoolStringArray
## Whether it may hold any of them at once, only one, or each with a strength from 0 to 1.
export(int, "Buttons", "One at a time", "Analog") var input_mode := 0
## For a script's set_action: the agent chooses one of this many actions.
export var discrete_actions := 0
## For a script's set_action: the agent gives this many numbers from -1 to 1.
export var continuous_actions := 0

## The sensors that it observes. With none listed, all those below it.
export(Array, NodePath) var observed_sensors = []
## The properties that it observes, each as NODE:PROPERTY, such as "..:velocity".
export var observed_properties: PoolStringArray

## From NODE:SIGNAL to what each emission pays, or from NODE:PROPERTY to what a rise of 1 pays.
export var reward_sources := {}
## What each second of an episode pays.
export var reward_each_second := 0.0
## The names that [method add_reward] may use. A trainer can weigh each of them.
export var reward_components: PoolStringArray

## The methods that start an episode, each as NODE:METHOD, such as "../..:new_game".
export var start_methods: PoolStringArray
## The signals that end an episode, each as NODE:SIGNAL.
export var end_signals: PoolStringArray
## The agent acts only after [method request_decision], as in a turn-based game.
export var decides_on_request := false
## The agent is out of the episode until it calls [method join_episode].
export var joins_later := false

var _agent_slot = _AgentSlot.new()


## Starts the agent again. [param arguments] is Gymnasium's `options`.
func reset(_arguments = null):
	pass


## One of [method discrete_space] or [method continuous_space], or a Dictionary of them.
func get_action_space():
	return _Spaces.of_agent(self)


## The action is an int from 0 to [param choices] - 1.
func discrete_space(choices: int) -> Dictionary:
	return _Spaces.discrete(choices)


## The action is an array of [param size] floats, each kept within the bounds.
func continuous_space(size: int, low := -1.0, high := 1.0) -> Dictionary:
	return _Spaces.box("float32", [size], low, high)


## What the observed sensors and properties give, for a script's get_data to add to.
func read_observed():
	return _agent_slot.observed.read()


## Adds to this step's reward. [param component] is one of [member reward_components].
func add_reward(amount: float, component := "") -> void:
	if _agent_slot.takes_plain_reward and component.empty():
		_agent_slot.reward += amount
	else:
		_agent_slot.add_reward(amount, component)


## Ends this agent's episode with the current step. [param truncated] means cut short, not over.
func end_episode(truncated := false) -> void:
	_agent_slot.end(truncated)


## Asks for one action, where [member decides_on_request] is on.
func request_decision() -> void:
	_agent_slot.asked = true


## Enters the episode, where [member joins_later] is on.
func join_episode() -> void:
	_agent_slot.join()


## Whether a trainer or a policy acts, so that the game should ignore its own input.
func is_driven() -> bool:
	return _agent_slot.driver != _AgentSlot.Driver.INPUT
