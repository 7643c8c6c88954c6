export type LogLevel = 'info' | 'warn' | 'error';
export type LogFields = Record<string, string | number | boolean | undefined>;
export type Logger = (level: LogLevel, message: string, fields?: LogFields) => void;

/** One JSON object a line. */
export function jsonLogger(writeLine: (line: string) => void): Logger {
  return (level, message, fields) => {
    writeLine(JSON.stringify({ timestamp: new Date().toISOString(), level, message, ...fields }));
  };
}
