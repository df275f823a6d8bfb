extends RefCounted
## An agent's state in the episode. It outlives the node, which a game may free at any time.

enum Driver { TRAINER, POLICY, INPUT }

var name := ""
## Its position among the agents that a trainer drives.
var index := 0
## Its arena's position in the registry.
var arena := 0
var agent: Variant = null
var driver: int = Driver.INPUT
var on_request := false
var has_info := false
## What has set_action: the agent's script, or else its InputActions.
var actor: Variant = null
## What has get_data: the agent's script, or else [member observed].
var source: Variant = null
## What the agent's inspector sets up: an Observed, and a RewardSources or null.
var observed: Variant = null
var reward_sources: Variant = null
## See PayingProperty.remember_first.
var first_values := {}

var action_space := {}
var action_bytes := 0
## How many actions there are, if the action is one discrete choice.
var choices := 0
## Its arena's `observation_request`.
var request := []
var observation_space := {}
## How many floats an observation is, if it is nothing but floats.
var float_count := -1
var last_observation: Variant = null
## Shared by a scene's slots. Any that begins or ends sets it, so that a usual step checks none.
var changed := [true]

var present := false
var asked := false
var terminated := false
var truncated := false
var reward := 0.0
## A reward with no component can simply be added: the episode goes on, and there are none.
var takes_plain_reward := false
var components := {}
## The step after which this agent's episode is truncated, or 0.
var last_step := 0
## The last physics tick in which the game ended this agent's episode, or paid it after that.
var touched_tick := -1

var _end_tick := 0


func begin(at_once: bool) -> void:
	changed[0] = true
	present = at_once
	asked = false
	terminated = false
	truncated = false
	reward = 0.0
	takes_plain_reward = components.is_empty()
	take_components()
	if reward_sources != null:
		reward_sources.begin()


func join() -> void:
	if not present:
		begin(true)


func end(cut_short: bool) -> void:
	touched_tick = Engine.get_physics_frames()
	if present and not has_ended():
		if reward_sources != null:
			reward_sources.pay_last()
		changed[0] = true
		takes_plain_reward = false
		truncated = cut_short
		terminated = not cut_short
		_end_tick = touched_tick


func add_reward(amount: float, component: String) -> void:
	if terminated or truncated:
		touched_tick = Engine.get_physics_frames()
		if touched_tick > _end_tick:  # A step runs all its ticks, but these earn nothing.
			return
	reward += amount
	if components.has(component):
		components[component] += amount
	elif agent != null and (component != "" or not components.is_empty()):
		var text := "worldbridge: %s adds reward to '%s', but its reward_components are %s."
		push_error(text % [name, component, components.keys()])


## The reward's components since the last call.
func take_components() -> Dictionary:
	var taken := components.duplicate()
	for component: String in taken:
		components[component] = 0.0
	return taken


func has_ended() -> bool:
	return terminated or truncated


## Whether a reward that is added now counts.
func is_earning() -> bool:
	return not (terminated or truncated) or Engine.get_physics_frames() == _end_tick


func is_in_scene() -> bool:
	return is_instance_valid(agent) and agent.is_inside_tree()


func wants_action() -> bool:
	return present and not has_ended() and (asked or not on_request)
