export type LogLevel = 'info' | 'warn' | 'error';
export type LogFields = Record<string, string | number | boolean | undefined>;
export type Logger = (level: LogLevel, message: string, fields?: LogFields) => void;

/** One JSON object a line. `levelFields` spells the level as the reader of the log wants it. */
export function jsonLogger(
  writeLine: (line: string, level: LogLevel) => void,
  levelFields: (level: LogLevel) => object = (level) => ({ level }),
): Logger {
  return (level, message, fields) => {
    writeLine(
      JSON.stringify({ timestamp: new Date().toISOString(), ...levelFields(level), message, ...fields }),
      level,
    );
  };
}
