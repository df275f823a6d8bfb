extends Reference
## One RLEnvironment with its world and its agents, and the start of their episodes.

enum Rebuild { AUTO, ALWAYS, NEVER }

const _AgentSettings = preload("../agent/settings.gd")
const _Bodies = preload("bodies.gd")
const _EnvWorld = preload("../rl_env_world.gd")
const _Nodes = preload("nodes.gd")
const _Observer = preload("observer.gd")
const _Schema = preload("schema.gd")
const _ScriptSearch = preload("script_search.gd")

var environment = null
## The part of the scene that the environment stands for.
var scope = null
var slots := []
var observer := _Observer.new()
var bodies := _Bodies.new()
## Whether each episode needs a new instance of the scene.
var rebuilds := false

var _scripts_with_reset := {}
var _waits_to_quit := _ScriptSearch.new(_ScriptSearch.WAITS_TO_QUIT)
## The agents that the episode began with, unless a script could make them again.
var _needed := []
var _can_make_agents := false


## Takes up an environment, and finds its world and its agents. Returns a problem.
func adopt(new_environment: Node) -> String:
	environment = new_environment
	scope = _Nodes.scope(environment)
	if environment.repeat_action < 1:
		return "%s's repeat_action must be at least 1." % environment.name
	var problem := _find_world()
	if problem != "":
		return problem
	observer.world = environment.world
	observer.world_data = null
	observer.request = Array(environment.observe)
	observer.schema = _Schema.find(environment)
	for slot in slots:
		slot.agent = null
	if environment.agent != null:
		environment.agents = [environment.agent]
	elif environment.agents.empty():
		environment.agents = _Nodes.agents(scope)
	if environment.agents.size() == 1:
		environment.agent = environment.agents[0]
	var is_automatic: bool = environment.rebuild_scene == Rebuild.AUTO
	rebuilds = environment.rebuild_scene == Rebuild.ALWAYS
	_can_make_agents = not is_automatic or _has_reset([environment.world])
	_needed = []
	if is_automatic:
		# Only freeing the scene drops a timer that would quit the game.
		var has_reset := _can_make_agents or _has_reset(environment.agents)
		rebuilds = not has_reset or _waits_to_quit.finds_in([scope])
	return ""


func is_in_tree() -> bool:
	return is_instance_valid(environment) and environment.is_inside_tree()


## Whether the game has freed an agent that no reset would bring back.
func has_lost_agent() -> bool:
	for slot in _needed:
		if not slot.is_in_scene():
			return true
	return false


## Resets the world and every agent. [param step] is the count of steps so far.
func begin_episode(arguments, step: int) -> void:
	environment.agents = []
	_needed = []
	for slot in slots:
		var is_here: bool = slot.is_in_scene()
		if is_here:
			environment.agents.append(slot.agent)
			if not _can_make_agents:
				_needed.append(slot)
		slot.begin(is_here and not slot.agent.joins_later)
	environment.reset_arguments = arguments
	if environment.has_method("_reset"):
		_refuse_waiting(environment, environment._reset())
	else:
		if environment.world != null:
			_reset(environment.world, arguments)
		for agent in environment.agents:
			_reset(agent, arguments)
	for slot in slots:
		_start(slot, step)


## Resets one agent while the rest go on.
func restart(slot: Reference, arguments, step: int) -> void:
	slot.begin(true)
	_reset(slot.agent, arguments)
	_start(slot, step)


## Whether one agent can be put back while the rest go on. With no script, nothing would do that.
static func can_restart(agent: Node) -> bool:
	return _Nodes.has_own_script(agent) or agent.start_methods.size() > 0


## Brings what the agents share up to date, before they are observed.
func look() -> void:
	if not bodies.rays.empty():
		bodies.recast_rays()
	if observer.world != null and _Nodes.is_in_tree(observer.world):
		observer.look_at_world()


func _start(slot: Reference, step: int) -> void:
	slot.last_step = step + environment.max_steps if environment.max_steps > 0 else 0
	if slot.is_in_scene():
		_AgentSettings.call_start_methods(slot.agent)
		if slot.reward_sources != null:
			slot.reward_sources.begin_episode()


func _has_reset(nodes: Array) -> bool:
	for node in nodes:
		var script = null if node == null else node.get_script()
		if script != null and not _scripts_with_reset.has(script):
			_scripts_with_reset[script] = _overrides_reset(node)
		if _scripts_with_reset.get(script, false):
			return true
	return environment.has_method("_reset")


func _find_world() -> String:
	if environment.world == null:
		var worlds := []
		for node in _Nodes.descendants(scope):
			if node is _EnvWorld:
				worlds.append(node)
		if worlds.size() > 1:
			var several := "%s has several RLEnvWorlds. Give each an RLEnvironment, or set `world`."
			return several % environment.name
		environment.world = worlds.pop_back()
	var world = environment.world
	if world != null and not world.has_method("get_data"):
		var text := "%s is an RLEnvWorld, so it must define get_data(observation_request, storage)."
		return text % world.get_path()
	return ""


static func _reset(node: Node, arguments) -> void:
	if node.has_method("_reset") and not _overrides_reset(node):
		push_error("worldbridge: %s defines _reset, which is never called. Name it reset." % node.name)
	_refuse_waiting(node, node.reset(arguments))


static func _overrides_reset(node: Node) -> bool:
	var inherits_one: bool = node is _EnvWorld or _Nodes.is_agent(node)
	return _Nodes.overrides(node, "reset") if inherits_one else node.has_method("reset")


# A function that waits returns its own state, and would finish after the first observation.
static func _refuse_waiting(node: Node, returned) -> void:
	if returned is Object and returned.get_class() == "GDScriptFunctionState":
		push_error("worldbridge: %s's reset must run to its end without waiting." % node.name)
