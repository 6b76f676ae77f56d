<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE xmeml>
{% set origin = events[0].first %}
{% set length = media.frame_at(media.duration) %}
{% macro rate() -%}
<rate><timebase>{{ media.timebase.frames_a_second }}</timebase><ntsc>{{ media.timebase.is_ntsc|upper }}</ntsc></rate>
{%- endmacro %}
{% macro timecode(frame, reel="") -%}
<timecode>
  {{ rate() }}
  <string>{{ media.timebase.timecode(frame) }}</string>
  <frame>{{ frame }}</frame>
  <displayformat>{{ "DF" if media.timebase.drop_frame else "NDF" }}</displayformat>
{% if reel %}
  <reel><name>{{ reel }}</name></reel>
{% endif %}
</timecode>
{%- endmacro %}
{% macro picture() -%}
<samplecharacteristics>
  {{ rate() }}
  <width>{{ media.width }}</width>
  <height>{{ media.height }}</height>
  <anamorphic>{{ anamorphic|upper }}</anamorphic>
  <pixelaspectratio>{{ pixel_shape }}</pixelaspectratio>
  <fielddominance>{{ field_dominance }}</fielddominance>
</samplecharacteristics>
{%- endmacro %}
{% macro sound() -%}
<samplecharacteristics><depth>16</depth><samplerate>{{ media.sample_rate }}</samplerate></samplecharacteristics>
{%- endmacro %}
{% macro file() -%}
<file id="file-1">
  <name>{{ name }}</name>
  <pathurl>{{ address }}</pathurl>
  {{ rate() }}
  <duration>{{ length }}</duration>
  {{ timecode(media.start_frame, reel)|indent(2) }}
  <media>
    <video>
      {{ picture()|indent(6) }}
    </video>
{% for count in media.channels %}
    <audio>{{ sound() }}<channelcount>{{ count }}</channelcount></audio>
{% endfor %}
  </media>
</file>
{%- endmacro %}
{# Channel 0 is the picture. The file is described once, and named by its id after that. #}
{% macro clip(event, number, channel) -%}
<clipitem id="clip-{{ number }}-{{ channel }}">
  <name>{{ event.title }}</name>
  <enabled>TRUE</enabled>
  <duration>{{ length }}</duration>
  {{ rate() }}
  <start>{{ event.first - origin }}</start>
  <end>{{ event.stop - origin }}</end>
  <in>{{ event.first }}</in>
  <out>{{ event.stop }}</out>
{% if number == 1 and not channel %}
  {{ file()|indent(2) }}
{% else %}
  <file id="file-1"/>
{% endif %}
{% if channel %}
  <sourcetrack><mediatype>audio</mediatype><trackindex>{{ channel }}</trackindex></sourcetrack>
{% endif %}
{% for other in [0] + channels|list if channels %}
  <link><linkclipref>clip-{{ number }}-{{ other }}</linkclipref><mediatype>{{ "audio" if other else "video" }}</mediatype><trackindex>{{ other or 1 }}</trackindex><clipindex>{{ number }}</clipindex></link>
{% endfor %}
</clipitem>
{%- endmacro %}
<xmeml version="4">
  <sequence id="sequence-1">
    <name>{{ name }} {{ kind }}s</name>
    <duration>{{ events[-1].stop - origin }}</duration>
    {{ rate() }}
    {{ timecode(media.start_frame + origin)|indent(4) }}
    <media>
      <video>
        <format>
          {{ picture()|indent(10) }}
        </format>
        <track>
{% for event in events %}
          {{ clip(event, loop.index, 0)|indent(10) }}
{% endfor %}
        </track>
      </video>
{% if channels %}
      <audio>
        <format>{{ sound() }}</format>
{% for channel in channels %}
        <track>
{% for event in events %}
          {{ clip(event, loop.index, channel)|indent(10) }}
{% endfor %}
        </track>
{% endfor %}
      </audio>
{% endif %}
    </media>
  </sequence>
</xmeml>
