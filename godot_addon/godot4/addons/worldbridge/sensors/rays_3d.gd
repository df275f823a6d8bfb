@tool
extends "res://addons/worldbridge/sensors/sensor_3d.gd"
## The base of the 3D ray sensors: rows of rays about this node's -Z axis.

@export var length := 10.0
## Each ray also says, for each of these node groups, whether what it hit is in that group.
@export var groups: PackedStringArray
@export_flags_3d_physics var collision_mask := 1
@export var sees_areas := true

var _caster: Variant = null
var _knows_carriers := false
var _ends := PackedVector3Array()
## The settings that [member _ends] was worked out for.
var _layout := []
var _length := 0.0


func _enter_tree() -> void:
	_knows_carriers = false


## For each ray: how near its hit is, from 0 to 1, then a flag for each group.
func read() -> PackedFloat32Array:
	if not _knows_carriers:
		_knows_carriers = true
		_caster = _Compat.ray_caster(self, _caster, _Readings.carriers(self))
		_Readings.check_groups(self, groups)
	_update_ends()
	return _Compat.cast_rays_3d(self, get_pose(), _caster, _ends)


func get_lines() -> Array:
	_update_ends()
	var values := PackedFloat32Array() if Engine.is_editor_hint() else read()
	var place := get_pose()
	var ends := []
	for end: Vector3 in _ends:
		ends.append(place * end)
	return _Readings.ray_lines(place.origin, ends, values, 1 + groups.size())


## The rays in a row and their spread, then the rows and their spread.
func _get_layout() -> Array:
	return [1, 0.0, 1, 0.0]


func _update_ends() -> void:
	var layout := _get_layout()
	if _layout == layout and _length == length:
		return
	_layout = layout
	_length = length
	_ends = PackedVector3Array()
	for pitch: float in _Readings.angles(layout[2], layout[3]):
		for yaw: float in _Readings.angles(layout[0], layout[1]):
			_ends.append(Vector3(0, 0, -length).rotated(Vector3.LEFT, pitch).rotated(Vector3.DOWN, yaw))
