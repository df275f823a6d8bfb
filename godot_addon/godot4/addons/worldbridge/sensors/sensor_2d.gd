@tool
extends Node2D
## The base of the 2D sensors. Each defines `read()`, and `get_lines()` to be drawn by.

const _Compat = preload("../engine.gd")
const _Readings = preload("readings.gd")
const _View = preload("view_2d.gd")

## Keep to the world's axes, however the nodes above it turn or flip.
@export var uses_world_axes := false
## Draw it, with what it hits, while the game plays from the editor.
@export var draw_hits := true


func _notification(what: int) -> void:
	if what == NOTIFICATION_READY and _Readings.is_drawn(self):
		_Compat.add_hidden_child(self, _View.new())


## Where it senses from, with no scale.
func get_pose() -> Transform2D:
	if uses_world_axes:
		return Transform2D(0.0, global_position)
	return global_transform.orthonormalized()


#region Godot 4
func _get_configuration_warnings() -> PackedStringArray:
	return load("res://addons/worldbridge/editor/warnings.gd").of(self)
#endregion
