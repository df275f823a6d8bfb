@tool
@icon("../icons/ray_fan_2d.svg")
class_name RLRayFan2D
extends "res://addons/worldbridge/sensors/sensor_2d.gd"
## A fan of rays about this node's +X axis.

@export var rays := 16
@export var spread_degrees := 360.0
@export var length := 500.0
## Each ray also says, for each of these node groups, whether what it hit is in that group.
@export var groups: PackedStringArray
@export_flags_2d_physics var collision_mask := 1
@export var sees_areas := true

var _caster: Variant = null
var _knows_carriers := false
var _ends := PackedVector2Array()
## The settings that [member _ends] was worked out for.
var _shape := Vector3.ZERO


func _enter_tree() -> void:
	_knows_carriers = false


## For each ray from left to right: how near its hit is, from 0 to 1, then a flag for each group.
func read() -> PackedFloat32Array:
	if not _knows_carriers:
		_knows_carriers = true
		_caster = _Compat.ray_caster(self, _caster, _Readings.carriers(self))
		_Readings.check_groups(self, groups)
	_update_ends()
	return _Compat.cast_rays_2d(self, _get_unmirrored_pose(), _caster, _ends)


func get_lines() -> Array:
	_update_ends()
	var values := PackedFloat32Array() if Engine.is_editor_hint() else read()
	var place := _get_unmirrored_pose()
	var ends := []
	for end: Vector2 in _ends:
		ends.append(place * end)
	return _Readings.ray_lines(place.origin, ends, values, 1 + groups.size())


# A fan that is flipped with its sprite faces the other way, and still reads from left to right.
func _get_unmirrored_pose() -> Transform2D:
	return Transform2D(0.0 if uses_world_axes else global_rotation, global_position)


func _update_ends() -> void:
	var shape := Vector3(rays, spread_degrees, length)
	if _shape != shape:
		_shape = shape
		_ends = PackedVector2Array()
		for angle: float in _Readings.angles(rays, spread_degrees):
			_ends.append(Vector2(length, 0).rotated(angle))
