extends Reference
## The protocol's rarer responses. Field numbers are those of simulator.proto.

enum Fault { WORLD = 0, INVALID = 1, REFUSED = 3 }

const _Samples = preload("../scene/samples.gd")
const _Spaces = preload("../scene/spaces.gd")
const _ValueWriter = preload("value_writer.gd")
const _Wire = preload("wire.gd")

const PROTOCOL_VERSION = 1
const SOFTWARE = "worldbridge addon 0.1.0"

const _DATA_TYPES = {
	"float32": 1, "float64": 2, "int32": 6, "int64": 7, "uint8": 8, "uint32": 10, "uint64": 11,
}


static func error(kind: int, message: String, traceback := "") -> PoolByteArray:
	var fields := _Wire.integer(1, kind) + _Wire.text(2, message)
	if traceback != "":
		fields += _Wire.text(3, "ScriptError") + _Wire.text(4, traceback)
	return _Wire.sized(3, fields)


static func configured(applied: PoolByteArray, needs_reset: bool) -> PoolByteArray:
	return _Wire.sized(5, _Wire.sized(1, applied) + _Wire.integer(2, int(needs_reset)))


static func opened(description: PoolByteArray, lane: PoolByteArray) -> PoolByteArray:
	var fields := _Wire.sized(1, description)
	return _Wire.sized(4, fields if lane.empty() else fields + _Wire.sized(2, lane))


static func local_lane(port: int, greeting: PoolByteArray, secret: PoolByteArray):
	return _Wire.integer(1, port) + _Wire.sized(3, greeting) + _Wire.sized(4, secret)


static func description(scene, parameters: PoolByteArray, data_keys: Array, can_render: bool):
	var fields := _Wire.text(1, scene.name) + _Wire.integer(2, PROTOCOL_VERSION)
	fields += _Wire.text(3, SOFTWARE)
	var slots: Array = scene.registry.trained
	var takes_turns := false
	for slot in slots:
		takes_turns = takes_turns or slot.on_request
		var spaces := _Wire.sized(2, space(slot.observation_space))
		spaces += _Wire.sized(3, space(slot.action_space))
		fields += _Wire.sized(4, _Wire.text(1, slot.name) + spaces)
	if slots.size() > 1:
		fields += _Wire.integer(5, 1) + _Wire.integer(6, int(takes_turns))
		fields += _Wire.integer(7, int(scene.registry.can_restart_agents()))
	fields += _Wire.integer(8, 1) + _Wire.sized(9, parameters)
	for key in data_keys:
		fields += _Wire.text(10, str(key))
	if can_render:
		fields += _Wire.text(11, "human") + _Wire.text(11, "rgb_array")
	var metadata := {
		"render_fps": float(scene.tick_rate) / scene.repeat_action,
		"repeat_action": scene.repeat_action,
		"observe": scene.registry.arenas[0].observer.request,
		"godot": Engine.get_version_info()["string"],
	}
	return fields + _Wire.sized(12, _ValueWriter.new().encode(metadata))


static func space(of: Dictionary) -> PoolByteArray:
	var fields := PoolByteArray()
	match of["kind"]:
		"box":
			fields = _Wire.integer(1, _DATA_TYPES[of["dtype"]]) + _Wire.integers(2, of["shape"])
			return _Wire.sized(1, fields + _bound(3, of, "low") + _bound(4, of, "high"))
		"discrete":
			return _Wire.sized(2, _Wire.integer(1, of["n"]) + _Wire.integer(2, of["start"]))
		"multi_discrete":
			for _index in of["shape"][0]:
				fields.append_array(_Wire.integer(3, of["n"]) + _Wire.integer(4, of["start"]))
			return _Wire.sized(3, _Wire.integers(2, of["shape"]) + fields)
		"multi_binary":
			return _Wire.sized(4, _Wire.integers(1, of["shape"]) + _Wire.integer(2, 1))
		"text":
			var characters := PoolByteArray([9, 10, 13] + range(32, 127))
			return _Wire.sized(5, _Wire.integer(2, _Spaces.MAX_TEXT_LENGTH) + _Wire.sized(3, characters))
		"dict":
			for key in of["entries"]:
				var entry := _Wire.text(1, key) + _Wire.sized(2, space(of["entries"][key]))
				fields.append_array(_Wire.sized(1, entry))
			return _Wire.sized(6, fields)
	for item in of["items"]:
		fields.append_array(_Wire.sized(1, space(item)))
	return _Wire.sized(7, fields)


static func _bound(number: int, box: Dictionary, side: String) -> PoolByteArray:
	var out := StreamPeerBuffer.new()
	_Samples.pack(box, [box[side]], out)
	return _Wire.sized(number, out.data_array)
