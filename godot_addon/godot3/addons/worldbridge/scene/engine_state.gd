extends Node
## What an episode changes outside its scene: held input, the time scale and running tweens.

const _Compat = preload("../engine.gd")
const _InputActions = preload("../agent/input_actions.gd")

## The time scale before any scene, and after the scene's _ready.
var time_scale_before := Engine.time_scale
var time_scale_at_start := Engine.time_scale

## The keys and buttons that are down, by a text that names each.
var _pressed := {}
var _lasting_tweens := []


func _init() -> void:
	_Compat.process_last(self)


func _input(event: InputEvent) -> void:
	if event is InputEventKey or event is InputEventMouseButton or event is InputEventJoypadButton:
		var release = event.duplicate()
		release.pressed = false
		var key: String = _Compat.button_name(release)
		if event.is_pressed():
			_pressed[key] = release
		else:
			_pressed.erase(key)


## Takes the game as it is now for the state that every episode starts from.
func remember() -> void:
	time_scale_at_start = Engine.time_scale
	_lasting_tweens = get_tree().get_processed_tweens()


## Lets go of all input. [param of_player] also lets go of keys that a person may be holding.
func release_input(of_player: bool) -> void:
	Input.flush_buffered_events()
	if of_player:
		for release in _pressed.values():
			Input.parse_input_event(release)
		Input.flush_buffered_events()
		_pressed.clear()
	for action in _Compat.pressed_actions():
		if not _is_held_by_key(action):
			_InputActions.send(action, 0.0)
			Input.action_release(action)


## Runs the tweens that the episode started to their end, so that none goes on into the next.
func finish_tweens() -> void:
	for tween in get_tree().get_processed_tweens():
		if not tween in _lasting_tweens and tween.is_running():
			_Compat.finish_tween(tween)


func _is_held_by_key(action) -> bool:
	for event in _pressed.values():
		if event.is_action(action):
			return true
	return false
