extends Node
## What an episode changes outside its scene: held input, the time scale, tweens, timers, and the
## nodes that it adds to the root.

const _Compat = preload("../engine.gd")
const _InputActions = preload("../agent/input_actions.gd")
const _ProjectFiles = preload("project_files.gd")
const _ScriptSearch = preload("script_search.gd")
const _Timers = preload("timers.gd")

## The time scale before any scene, and after the scene's _ready.
var time_scale_before := Engine.time_scale
var time_scale_at_start := Engine.time_scale
## The physics ticks in a second after the scene's _ready, or 0 before any.
var tick_rate := 0
var timers := _Timers.new()

## The keys, buttons and sticks that are down, by a text that names each.
var _pressed := {}
var _lasting_tweens := []
## The root's children that are no part of an episode, such as the autoloads.
var _lasting_nodes := []
var _uses_timers: Variant = null
var _waits := _ScriptSearch.new(_ScriptSearch.WAITS)
var _waits_to_quit := _ScriptSearch.new(_ScriptSearch.WAITS_TO_QUIT)


func _init() -> void:
	_Compat.process_last(self)
	add_child(timers)
	timers.went_through.connect(_finish_tweens)


func _input(event: InputEvent) -> void:
	if event is InputEventKey or event is InputEventMouseButton or event is InputEventJoypadButton:
		var release: Variant = event.duplicate()
		release.pressed = false
		var key: String = _Compat.button_name(release)
		if event.is_pressed():
			_pressed[key] = release
		else:
			_pressed.erase(key)
	elif event is InputEventJoypadMotion:
		var centered: Variant = event.duplicate()
		centered.axis_value = 0.0
		var axis := "axis %d %d" % [event.device, event.axis]
		if event.axis_value != 0:
			_pressed[axis] = centered
		else:
			_pressed.erase(axis)


## Takes the game as it is now for the state that every episode starts from.
func remember() -> void:
	time_scale_at_start = Engine.time_scale
	tick_rate = Engine.physics_ticks_per_second
	_lasting_tweens = get_tree().get_processed_tweens()


## Takes the root's children, but for the current scene, for those that outlast every episode.
func remember_lasting_nodes() -> void:
	_lasting_nodes = get_tree().root.get_children()
	_lasting_nodes.erase(get_tree().current_scene)


## The same, for a scene that is entering the tree: once the autoloads have added what they defer in
## their _ready, and before the scene has. As the program starts, none of them is ready yet.
func remember_lasting_nodes_soon() -> void:
	_defer_remembering()
	if Engine.get_process_frames() == 0:
		_Compat.connect_to(get_tree().root.get_children()[-2], "ready", self, "_defer_remembering")


## Frees the current scene, and whatever the game has added beside it.
func free_episode_nodes() -> void:
	for node: Variant in _episode_nodes():
		if is_instance_valid(node):
			node.free()


## Whether the episode may have left a timer, a tween or a change of scene under way.
func may_have_leftovers() -> bool:
	if _uses_timers == null:
		_uses_timers = _ProjectFiles.may_contain(["create_timer", "CreateTimer"])
	return _uses_timers or get_tree().current_scene == null or not _episode_tweens().is_empty()


## Whether the scene should still be there while timers and tweens are run out. What it awaits is
## dropped if it is freed first, but what an autoload awaits runs in any case, and may need a scene.
func do_timers_need_scene() -> bool:
	return _waits.finds_in(_lasting_nodes) and not _waits_to_quit.finds_in(_episode_nodes())


## Lets go of all input. [param of_player] also lets go of keys that a person may be holding.
func release_input(of_player: bool) -> void:
	Input.flush_buffered_events()
	if of_player:
		for release: InputEvent in _pressed.values():
			Input.parse_input_event(release)
		Input.flush_buffered_events()
		_pressed.clear()
	for action: Variant in _Compat.pressed_actions():
		if not _is_held_by_key(action):
			_InputActions.send(action, 0.0)
			Input.action_release(action)


# Runs the tweens that the episode started to their end, so that none goes on into the next.
func _finish_tweens() -> void:
	for tween: Variant in _episode_tweens():
		if tween.is_running():  # An earlier one may have stopped it.
			_Compat.finish_tween(tween)


func _episode_tweens() -> Array:
	var found := []
	for tween: Variant in get_tree().get_processed_tweens():
		if not tween in _lasting_tweens and tween.is_running():
			found.append(tween)
	return found


func _defer_remembering() -> void:
	call_deferred("remember_lasting_nodes")


func _episode_nodes() -> Array:
	var found := []
	for node: Node in get_tree().root.get_children():
		if not node in _lasting_nodes:
			found.append(node)
	return found


func _is_held_by_key(action: Variant) -> bool:
	for event: InputEvent in _pressed.values():
		if event.is_action(action):
			return true
	return false
