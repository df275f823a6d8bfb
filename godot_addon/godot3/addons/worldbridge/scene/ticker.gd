extends Node
## Calls its target's `tick()` once in each physics tick, paused or not.

const _Compat = preload("../engine.gd")

## How deep the game's deferred calls may defer others. Godot 3 defers a change of scene itself.
const _DEFERRALS = 4

## Tick after the game's _physics_process and what that defers, not before it. Godot counts an
## action as just pressed in the tick after it was pressed, so only then is an agent's press the
## same as a player's.
var is_late := false

var _target: Object
var _last_tick := -1


func _init(target: Object) -> void:
	_target = target
	_Compat.process_last(self)


func _enter_tree() -> void:
	get_tree().connect("physics_frame", self, "_on_physics_frame")


func _ready() -> void:
	set_physics_process(is_late)


func _exit_tree() -> void:
	get_tree().disconnect("physics_frame", self, "_on_physics_frame")


func _physics_process(_delta: float) -> void:
	if is_late and _last_tick != Engine.get_physics_frames():
		_tick_after(_DEFERRALS)


func set_late(late: bool) -> void:
	if late != is_late:
		is_late = late
		_last_tick = Engine.get_physics_frames()
		set_physics_process(late)


func _tick_after(deferrals: int) -> void:
	if deferrals > 0:
		call_deferred("_tick_after", deferrals - 1)
	elif is_late:
		_target.tick()


func _on_physics_frame() -> void:
	if not is_late:
		_target.tick()
