extends Reference
## Takes an agent's actions by pressing the game's own input actions, as a player does.

const _Advice = preload("../scene/advice.gd")
const _Spaces = preload("../scene/spaces.gd")

var actions: Array

var _mode := 0
var _strengths := {}


func _init(agent: Node) -> void:
	actions = Array(agent.input_actions)
	_mode = agent.input_mode


## What is wrong with the agent's settings, given the project's input actions.
static func check(agent: Node, known: Array) -> Array:
	var problems := []
	if agent.input_actions.size() == 0:
		return problems
	var seen := []
	var own := []
	for action in known:
		if not str(action).begins_with("ui_"):
			own.append(action)
	for action in agent.input_actions:
		if action in seen:
			problems.append("%s's input_actions has '%s' twice. Keep one." % [agent.name, action])
		elif not action in known:
			var way_out := _Advice.suggest(action, known if action.begins_with("ui") or not own else own)
			var text := "'%s', in %s's input_actions, is not in the project's Input Map. %s"
			problems.append(text % [action, agent.name, way_out])
		seen.append(action)
	if agent.discrete_actions + agent.continuous_actions > 0:
		var both := "%s has input_actions, so set its discrete_actions and continuous_actions to 0."
		problems.append(both % agent.name)
	return problems


static func send(action: String, strength: float) -> void:
	var event := InputEventAction.new()
	event.action = action
	event.pressed = strength > 0
	event.strength = strength
	Input.parse_input_event(event)
	Input.flush_buffered_events()


func set_action(action) -> void:
	var wanted := {}
	for index in actions.size():
		var name: String = actions[index]
		if _mode == _Spaces.InputMode.ONE_AT_A_TIME:
			wanted[name] = float(action == index + 1)
		else:
			wanted[name] = action[name][0] if _mode == _Spaces.InputMode.ANALOG else float(action[name])
	_hold(wanted)


func release() -> void:
	_hold({})


# Releases come first, as when a player moves a finger from one key to another.
func _hold(wanted: Dictionary) -> void:
	for name in _strengths:
		if _strengths[name] > 0 and wanted.get(name, 0.0) == 0 and Input.is_action_pressed(name):
			send(name, 0.0)
	for name in wanted:
		var is_held: bool = wanted[name] == _strengths.get(name, 0.0) and Input.is_action_pressed(name)
		if wanted[name] > 0 and not is_held:
			send(name, wanted[name])
	_strengths = wanted
