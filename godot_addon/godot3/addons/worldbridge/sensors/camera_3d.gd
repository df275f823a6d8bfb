class_name RLCamera3D
extends "res://addons/worldbridge/sensors/sensor_3d.gd"
## A picture along this node's -Z axis. It needs a display.

export var width := 84
export var height := 84
export var field_of_view := 75.0

var _viewport: Viewport
var _camera: Camera


func _ready() -> void:
	if Engine.editor_hint:
		return
	_viewport = _Compat.new_viewport(Vector2(width, height))
	_camera = Camera.new()
	_camera.current = true
	_viewport.add_child(_camera)
	add_child(_viewport)


## An Image, which becomes height x width x 3 bytes.
func read():
	_camera.fov = field_of_view
	_camera.global_transform = get_pose()
	_camera.force_update_transform()
	return _Readings.photograph(self, _viewport)


func get_lines() -> Array:
	var half := Vector2(float(width) / height, 1) * tan(deg2rad(field_of_view) / 2)
	var corners := []
	var lines := []
	for corner in [Vector2(-1, -1), Vector2(1, -1), Vector2(1, 1), Vector2(-1, 1)]:
		corners.append(get_pose() * Vector3(corner.x * half.x, corner.y * half.y, -1))
		lines.append([global_transform.origin, corners[-1], _Readings.IDLE])
	return lines + _Readings.outline(corners, _Readings.IDLE)
