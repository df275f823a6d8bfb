extends MeshInstance
## Draws the 3D sensor that is its parent.

const _Compat = preload("../engine.gd")

var _lines := []


func _ready() -> void:
	add_to_group(_Compat.SENSOR_VIEWS)
	set_as_toplevel(true)
	global_transform = Transform()
	cast_shadow = SHADOW_CASTING_SETTING_OFF
	material_override = _Compat.line_material()


func _physics_process(_delta: float) -> void:
	var lines: Array = get_parent().get_lines() if get_parent().has_method("get_lines") else []
	if lines == _lines:
		return
	_lines = lines
	var points := PoolVector3Array()
	var colors := PoolColorArray()
	for line in lines:
		points.append_array(PoolVector3Array([line[0], line[1]]))
		colors.append_array(PoolColorArray([line[2], line[2]]))
	var arrays := []
	arrays.resize(Mesh.ARRAY_MAX)
	arrays[Mesh.ARRAY_VERTEX] = points
	arrays[Mesh.ARRAY_COLOR] = colors
	var drawn := ArrayMesh.new()
	if not lines.empty():
		drawn.add_surface_from_arrays(Mesh.PRIMITIVE_LINES, arrays)
	mesh = drawn
