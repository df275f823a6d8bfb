@tool
@icon("../icons/camera_2d.svg")
class_name RLCamera2D
extends "res://addons/worldbridge/sensors/sensor_2d.gd"
## A picture centred on this node, and turned with it. It needs a display.

@export var width := 84
@export var height := 84
## The picture's pixels for each of the scene's.
@export var zoom := 1.0

var _viewport: Viewport


func _ready() -> void:
	if Engine.is_editor_hint():
		return
	_viewport = _Compat.new_viewport(Vector2(width, height))
	_viewport.disable_3d = true
	_viewport.world_2d = get_world_2d()
	add_child(_viewport)


## An Image, which becomes height x width x 3 bytes.
func read():
	var view := get_pose().inverse().scaled(Vector2(zoom, zoom))
	view.origin += Vector2(width, height) / 2
	_viewport.canvas_transform = view
	return _Readings.photograph(self, _viewport)


func get_lines() -> Array:
	var corners := []
	for corner: Vector2 in [Vector2(-1, -1), Vector2(1, -1), Vector2(1, 1), Vector2(-1, 1)]:
		corners.append(get_pose() * (corner * Vector2(width, height) / 2 / zoom))
	return _Readings.outline(corners, _Readings.IDLE)
