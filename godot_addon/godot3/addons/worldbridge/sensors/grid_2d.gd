class_name RLGrid2D
extends "res://addons/worldbridge/sensors/sensor_2d.gd"
## A grid of cells around this node, along its X and Y axes.

const _CORNERS = [Vector2(-1, -1), Vector2(1, -1), Vector2(1, 1), Vector2(-1, 1)]

export var columns := 5
export var rows := 5
export var cell_size := Vector2(32, 32)
## Each cell has a flag for each of these node groups. With none, it has one for anything at all.
export var groups: PoolStringArray
export(int, LAYERS_2D_PHYSICS) var collision_mask := 1
export var sees_areas := true

var _has_read := false


## The cells' flags, row by row from -Y, each row from -X.
func read() -> PoolRealArray:
	if not _has_read:
		_has_read = true
		_Readings.check_groups(self, groups)
	var space := get_world_2d().direct_space_state
	var query = _Compat.box_query_2d(cell_size, collision_mask)
	query.exclude = _Readings.carriers(self)
	query.collide_with_areas = sees_areas
	var here := get_pose()
	var values := []
	for row in rows:
		for column in columns:
			query.transform = here.translated(_center(row, column))
			_Readings.add_cell(values, space.intersect_shape(query), groups)
	return PoolRealArray(values)


func get_lines() -> Array:
	var values := PoolRealArray() if Engine.editor_hint else read()
	var here := get_pose()
	var lines := []
	for cell in rows * columns:
		var corners := []
		for corner in _CORNERS:
			corners.append(here * (_center(cell / columns, cell % columns) + corner * cell_size * 0.47))
		lines += _Readings.outline(corners, _Readings.cell_color(values, cell, groups))
	return lines


func _center(row: int, column: int) -> Vector2:
	return Vector2(column - (columns - 1) / 2.0, row - (rows - 1) / 2.0) * cell_size
